"""The worker process, which handles each request on its own thread. Only it imports torch.

`app.worker.client` starts it in a new interpreter. It exits when its request pipe is closed.
"""

import logging
import os
import pickle
import threading
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

from app.worker import protocol
from engine.errors import TagwrightError
from engine.inference import operations
from engine.inference.devices import get_core_count, set_thread_count
from engine.inference.runtime import Engine
from engine.records import DeviceName, format_error

# The trainer imports SciPy and torchvision, which would delay the first tags.
lazy from trainer.self_check import check_component
lazy from trainer.train import train

log = logging.getLogger(__name__)

#: The subject of the error message for each type of request.
OPERATION_NAMES: dict[type, str] = {
    protocol.TagPhotos: "Scoring the photos",
    protocol.LocateTag: "Locating the tag",
    protocol.EmbedText: "The text tower",
    protocol.Train: "Training",
    protocol.DescribeDevice: "Selecting the device",
    protocol.CheckComponent: "The self-check",
}


class FlowControl:
    """The state of one running request. Sending a reply takes one of its `credits`."""

    def __init__(self) -> None:
        self.credits = threading.Semaphore(protocol.MAX_PENDING_REPLIES)
        self.canceled = False


class WorkerServer:
    def __init__(
        self, backbones_directory: Path, cache_directory: Path, reply_pipe: BinaryIO
    ) -> None:
        self._backbones_directory = backbones_directory
        self._cache_directory = cache_directory
        self._reply_pipe = reply_pipe
        self._engines: dict[DeviceName, Engine] = {}
        self._flow_controls: dict[int, FlowControl] = {}
        self._send_lock = threading.Lock()
        self._engine_lock = threading.Lock()

    def serve_requests(self, request_pipe: BinaryIO) -> None:
        """Dispatch the messages in `request_pipe` until it is closed."""
        while True:
            try:
                message: protocol.ClientMessage = pickle.load(request_pipe)
            except EOFError, pickle.UnpicklingError:
                return
            if isinstance(message, protocol.StartMessage):
                self._flow_controls[message.request_id] = FlowControl()
                arguments = message.request_id, message.request
                threading.Thread(target=self._handle_request, args=arguments, daemon=True).start()
            elif flow_control := self._flow_controls.get(message.request_id):
                flow_control.canceled |= isinstance(message, protocol.CancelMessage)
                flow_control.credits.release()

    def _get_engine(self, device: DeviceName) -> Engine:
        with self._engine_lock:
            if device not in self._engines:
                self._engines[device] = Engine(
                    self._backbones_directory, self._cache_directory, device
                )
            return self._engines[device]

    def _generate_replies(self, request: protocol.Request[object]) -> Generator[object]:
        match request:
            case protocol.TagPhotos(model_directory, device, tags, photos, report_keys):
                engine = self._get_engine(device)
                yield from operations.tag_photos(engine, model_directory, tags, photos, report_keys)
            case protocol.LocateTag(model_directory, device, tags, photo, key):
                engine = self._get_engine(device)
                yield from operations.locate_tag(engine, model_directory, tags, photo, key)
            case protocol.EmbedText(model_directory, text):
                # Every engine runs the text tower on the CPU, so reuse any that exists.
                engine = self._get_engine(next(iter(self._engines), "cpu"))
                yield from operations.embed_text(engine, model_directory, text)
            case protocol.Train(job, device):
                yield from train(self._get_engine(device), job)
            case protocol.DescribeDevice(device):
                yield self._get_engine(device).device.get_report()
            case protocol.CheckComponent(model_directory, device, component):
                yield from check_component(self._get_engine(device), model_directory, component)
                yield None

    def _handle_request(self, request_id: int, request: protocol.Request[object]) -> None:
        flow_control = self._flow_controls[request_id]
        failure: TagwrightError | None = None
        set_thread_count(get_core_count())
        try:
            with closing(self._generate_replies(request)) as replies:
                for reply in replies:
                    flow_control.credits.acquire()
                    if flow_control.canceled:
                        break
                    self._send_message(protocol.ReplyMessage(request_id, reply))
        except TagwrightError as error:
            failure = error
        except OSError as error:
            path_suffix = f" ({error.filename})" if error.filename else ""
            failure = TagwrightError(
                f"{error.strerror or error}{path_suffix}. Fix that and try again."
            )
        except BaseException as error:  # A panic in a Rust extension is not an Exception.
            operation = OPERATION_NAMES.get(type(request), "The request")
            log.exception("%s failed", operation)
            failure = TagwrightError(
                f"{operation} failed: {format_error(error)}. The details are in worker.log."
            )
        del self._flow_controls[request_id]
        self._send_message(protocol.EndMessage(request_id, failure))

    def _send_message(self, message: protocol.ServerMessage) -> None:
        data = pickle.dumps(message)
        with self._send_lock:
            self._reply_pipe.write(data)
            self._reply_pipe.flush()


def main(
    request_pipe: BinaryIO, reply_pipe: BinaryIO, backbones_directory: str, cache_directory: str
) -> None:
    """The entry point for `start_child_process`."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    server = WorkerServer(Path(backbones_directory), Path(cache_directory), reply_pipe)
    server.serve_requests(request_pipe)
    # All files are replaced atomically, so request threads need not be joined.
    os._exit(0)
