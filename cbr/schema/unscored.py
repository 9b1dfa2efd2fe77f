"""Fields that tell who or which a case is, and not what it is like. A draft ignores them."""

import re

from cbr.schema import field_names
from cbr.schema.profile import Profile

_FORMS = {
    "email addresses": re.compile(r"[^@\s]+@[^@\s]+\.\w+"),
    "links": re.compile(r"(?i)(https?://|ftp://|s3://|www\.)\S+"),
    "ids": re.compile(r"(?i)\{?[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12,}\}?"),  # And hashes.
    "network addresses": re.compile(r"(?i)(\d{1,3}\.){3}\d{1,3}|([0-9a-f]{0,4}:){5,7}[0-9a-f]+"),
    "phone numbers": re.compile(r"\+\d[\d ().-]{7,18}|\(?\d{3}\)?[ .-] ?\d{3}[ .-]\d{4}"),
}
_NAMES = {"name", "nombre", "nom", "customer", "client", "patient", "employee", "contact"}
_FEWEST_NAMES = 8  # In fewer rows, the values of any category may all differ.
_FEWEST_ROWS = 30
_EXAMINED = 200


def why_unscored(profile: Profile) -> str:
    """What the field holds, if it is personal or has a value for each row. Otherwise ""."""
    sample, name = profile.sample, profile.name
    if len(sample) < 2 or not profile.single or field_names.is_postal(name):
        return ""
    distinct = len(set(sample)) / len(sample)
    texts = [x for x in sample[:_EXAMINED] if type(x) is str]
    mostly = 0.8 * len(sample[:_EXAMINED])
    if distinct > 0.5:
        for what, form in _FORMS.items():
            if sum(form.fullmatch(text) is not None for text in texts) >= mostly:
                return what
        if field_names.is_phone(name) and all(
            len(str(x)) > 5 for x in sample if type(x) is not str
        ):
            return "phone numbers" if any(map(str.isdigit, "".join(map(str, sample[:9])))) else ""
    if len(texts) >= mostly:
        if distinct > 0.1 and field_names.is_name_part(name):
            return "people's names"
        if distinct > 0.5 and field_names.is_person(name):  # A regular customer is a category.
            return "people's names"
        if distinct > 0.5 and len(sample) >= _FEWEST_NAMES and field_names.is_address(name):
            return "addresses"
    if distinct < 0.9 or profile.prose:
        return ""
    if profile.is_label and len(sample) >= _FEWEST_NAMES:
        return "ids"
    if not profile.has_only_words:
        return ""
    if len(sample) >= _FEWEST_NAMES and _NAMES.intersection(field_names.words(name)[-1:]):
        return "names"
    is_one_word = profile.words == profile.count
    return "different in each row" if is_one_word and len(sample) >= _FEWEST_ROWS else ""
