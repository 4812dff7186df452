"""The HTTP client for the hub: token, proxies and rate limit headers.

huggingface_hub's client is not used, because it adds telemetry to its requests and cannot resume a
transfer. No process therefore sends telemetry, whatever its environment variables are.
"""

import os
import re
import time
from contextlib import ExitStack
from email.utils import mktime_tz, parsedate_tz
from urllib.request import getproxies, proxy_bypass

import httpx2

TIMEOUT = httpx2.Timeout(60, connect=15)


class _ProxyTransport(httpx2.BaseTransport):
    """Selects each request's proxy. httpx2's own selection rejects GNOME's `socks://` scheme."""

    def __init__(self) -> None:
        self._transports = ExitStack()

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        transport = httpx2.HTTPTransport(proxy=_get_proxy_url(request.url))
        return self._transports.enter_context(transport).handle_request(request)

    def close(self) -> None:
        self._transports.close()


def _get_proxy_url(url: httpx2.URL) -> str | None:
    proxies = getproxies()
    proxy_url = proxies.get(url.scheme) or proxies.get("all")
    if not proxy_url or proxy_bypass(url.netloc.decode()):
        return None
    if "://" not in proxy_url:
        return f"http://{proxy_url}"
    return re.sub("^socks://", "socks5://", proxy_url)


def create_client() -> httpx2.Client:
    """Return a client that sends `HF_TOKEN`. httpx2 drops it on a redirect to another origin."""
    headers = {"User-Agent": "tagwright", "Accept-Encoding": "identity"}
    if token := os.environ.get("HF_TOKEN", "").strip():
        # httpx2's error for an invalid header would quote the token.
        if not (token.isascii() and token.isprintable()):
            raise ValueError("HF_TOKEN contains a character that is not printable ASCII")
        headers["Authorization"] = f"Bearer {token}"
    return httpx2.Client(
        headers=headers, timeout=TIMEOUT, follow_redirects=True, transport=_ProxyTransport()
    )


def parse_retry_delay(headers: httpx2.Headers) -> float:
    """Return the delay in seconds from `Retry-After` or the hub's `RateLimit` header, or 0."""
    retry_after = headers.get("Retry-After", "")
    if retry_after.isdecimal():
        return int(retry_after)
    if retry_date := parsedate_tz(retry_after):
        return max(0, mktime_tz(retry_date) - time.time())
    reset = re.search(r"\br=0;\s*t=(\d+)", headers.get("RateLimit", ""))
    return int(reset[1]) if reset else 0
