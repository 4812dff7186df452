"""The names of the keyword fields, and of the carriers that have them. Imports no parser."""

from collections.abc import Iterable
from functools import lru_cache

from engine.vocabulary import casefold_name

#: The levels of a hierarchical keyword, root first.
type Keyword = tuple[str, ...]
#: The stored values of one carrier, by field name. An empty field is omitted.
type Fields = dict[str, list[str]]

# A carrier is a file that holds a photo's keywords: the photo, its Google Takeout JSON, or a
# sidecar. `sidecar_paths.get_carrier_names` names the sidecars.
EMBEDDED_CARRIER = "file"
TAKEOUT_CARRIER = "takeout"
LONG_CARRIER = "long"
SHORT_CARRIER = "short"

# These names are stored in the catalog.
SUBJECT = "dc:subject"
HIERARCHICAL = "lr:hierarchicalSubject"
TAGS_LIST = "digiKam:TagsList"
WINDOWS_KEYWORDS = "MicrosoftPhoto:LastKeywordXMP"
CATALOG_SETS = "mediapro:CatalogSets"
#: A nested XML document. Its values here are the `|`-separated paths that it assigns.
CATEGORIES = "acdsee:categories"
PERSON_IN_IMAGE = "Iptc4xmpExt:PersonInImage"
MWG_REGIONS = "mwg-rs:Regions"
MICROSOFT_REGIONS = "MP:RegionInfo"
#: Not a property: the named regions of both fields, each a `regions.records.Region` as JSON.
FACE_AREAS = "face-areas"
TAKEOUT_PEOPLE = "people"
IPTC_KEYWORDS = "iptc"
#: IPTC keywords that are not ASCII, in a record that does not declare its character set.
UNDECLARED_IPTC_KEYWORDS = "iptc-undeclared"
XP_KEYWORDS = "xp"
SUGGESTED = "tagwright:Suggested"
SUGGESTED_SCORES = "tagwright:SuggestedScores"
SUGGESTION_ROOT = "tagwright:SuggestionRoot"
CONFIRMED = "tagwright:Confirmed"
#: Not a field: the key marks a photo whose XMP is malformed, so that its XMP fields are unknown.
UNREADABLE_XMP = "unreadable-xmp"

#: The level separator of each XMP field that holds paths.
PATH_SEPARATORS = {
    HIERARCHICAL: "|",
    CATALOG_SETS: "|",
    CATEGORIES: "|",
    TAGS_LIST: "/",
    WINDOWS_KEYWORDS: "/",
}
#: Together, these three are read by every photo program.
PRIMARY_FIELDS = (HIERARCHICAL, TAGS_LIST, SUBJECT)
#: Kept up to date where they exist, and never created.
SECONDARY_FIELDS = (WINDOWS_KEYWORDS, CATALOG_SETS, CATEGORIES)
REGION_FIELDS = (MWG_REGIONS, MICROSOFT_REGIONS)
PERSON_FIELDS = (PERSON_IN_IMAGE, *REGION_FIELDS, TAKEOUT_PEOPLE)
NON_XMP_FIELDS = (IPTC_KEYWORDS, UNDECLARED_IPTC_KEYWORDS, XP_KEYWORDS)
SUGGESTION_FIELDS = (SUGGESTED, SUGGESTED_SCORES, SUGGESTION_ROOT, CONFIRMED)
#: The fields whose exact values a write sets.
WRITTEN_FIELDS = (*PRIMARY_FIELDS, *SECONDARY_FIELDS, PERSON_IN_IMAGE, *SUGGESTION_FIELDS)

MAX_IPTC_KEYWORD_BYTES = 64


def is_sidecar_carrier(carrier: str) -> bool:
    return carrier not in (EMBEDDED_CARRIER, TAKEOUT_CARRIER)


@lru_cache(maxsize=2**16)
def get_keyword_key(keyword: Keyword, separator: str = "|") -> str:
    """Return the comparison key of `keyword`: its casefolded levels, joined by `separator`."""
    return separator.join(map(casefold_name, keyword))


@lru_cache(maxsize=2**16)
def split_levels(text: str, separator: str = "|") -> Keyword:
    """Split `text` at `separator`, and drop the blank levels."""
    return tuple(level for part in text.split(separator) if (level := part.strip()))


def remove_duplicates(keywords: Iterable[Keyword]) -> list[Keyword]:
    """Return the first spelling of each of `keywords`."""
    distinct: dict[str, Keyword] = {}
    for keyword in keywords:
        distinct.setdefault(get_keyword_key(keyword), keyword)
    return list(distinct.values())
