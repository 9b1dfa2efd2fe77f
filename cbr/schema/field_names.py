"""What a field's name says of its values. The last word counts most: zip_speed is a speed."""

import re
from collections.abc import Collection

ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key|code))$|[a-z](Id|ID)$")
_WORD = re.compile(r"[A-Z]+(?![^\W\dA-Z_])|[A-Z]?[^\W\dA-Z_]+|#")
_NUMBER = "(number|no|nr|nbr|#)"  # Not "num": passenger_num is as likely a count.
# A name with one of these words is a measure of what follows: lines_of_code, has_phone.
_MEASURES = {"per", "by", "of", "in", "to", "has", "is", "n", "count", "total", "avg", "mean"}
_MEASURES |= {"at", "on", "with", "num", "qty", "minutes", "hours", "days", "months", "years"}
_POSTAL = re.compile(
    r"(zip( ?code)?|post(al)? ?code|postal|plz|postleitzahl|postnummer|pin ?code|cep|fips|zcta"
    r"|area code)"
)
_PHONE = re.compile(
    rf"((tele|cell|mobile)? ?phone|tel|fax|telefon(nummer)?|tel[eé]fono|téléphone)( ?{_NUMBER})?"
    rf"|phone num|(mobile|contact) {_NUMBER}"
)
_CODE = re.compile(
    r"(sku|ean|upc|gtin|isbn|iban|ssn|barcode|naics|mcc|(artikel|kunden|konto)(nummer|nr))"
    r"|(account|acct|article|badge|card|case|customer|employee|flight|invoice|item|licen[cs]e"
    r"|member|model|order|part|passport|patient|policy|product|ref|reference|route|serial|store"
    rf"|supplier|ticket|tracking|vendor) ?{_NUMBER}"
)
_NAME_PART = re.compile(r"(first|last|middle|given|sur|fore|nick) ?name")
_PERSON = re.compile(
    r"(family|full|user|customer|client|patient|employee|contact|student|passenger|member) ?name"
)
_ADDRESS = re.compile(r"(address|addr|adresse|direcci[oó]n|endereço|indirizzo)( line)?")


def words(name: str) -> list[str]:
    """The words of a name, or of a path's last step.

    >>> words("seller.ZIPCode"), words("Account No."), words("zip5")
    (['zip', 'code'], ['account', 'no'], ['zip'])
    """
    last = name.rstrip(".").rpartition(".")[2]
    whole = name if re.fullmatch(rf"(?i)\s*({_NUMBER}|code)", last) else last
    return [word.lower() for word in _WORD.findall(whole)]


def has_word(name: str, among: Collection[str]) -> bool:
    return any(word in among or word.removesuffix("s") in among for word in words(name))


def _ends_in(name: str, pattern: re.Pattern[str]) -> bool:
    parts = words(name)
    if _MEASURES.intersection(parts[:-1]):
        return False
    return any(pattern.fullmatch(" ".join(parts[-count:])) for count in (1, 2, 3))


def is_postal(name: str) -> bool:
    return _ends_in(name, _POSTAL)


def is_phone(name: str) -> bool:
    return _ends_in(name, _PHONE)


def is_name_part(name: str) -> bool:
    return _ends_in(name, _NAME_PART)


def is_person(name: str) -> bool:
    return _ends_in(name, _PERSON)


def is_address(name: str) -> bool:
    return _ends_in(name, _ADDRESS)


def is_label(name: str) -> bool:
    """Whether whole numbers under this name are names of things, and not quantities.

    >>> [is_label(x) for x in ("PLZ", "store_id", "Part #", "zip_speed", "lines_of_code")]
    [True, True, True, False, False]
    """
    is_id = ID_NAME.search(name) and words(name)[-2:-1] not in (["of"], ["per"])
    return bool(is_id) or is_postal(name) or is_phone(name) or _ends_in(name, _CODE)
