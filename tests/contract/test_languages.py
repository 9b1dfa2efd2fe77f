"""Keywords in any script, alike on every backend."""

import os
import unicodedata

import pytest
import qdrant_edge
from hypothesis import given
from hypothesis import strategies as st

import cbr
from cbr_models.bm25 import keyword_encoder
from tests.samples import ids, memory

# A case's text, a query that must find it alone, and what is then marked.
HITS = [
    ("服务器磁盘已满", "磁盘", "磁盘"),
    ("升级后nginx无法启动", "nginx", "nginx"),
    ("我的键盘坏了504次", "504", "504"),
    ("我家的猫病了", "猫", "猫"),
    ("サーバーのディスクが満杯です", "ディスクが", "ディスク"),
    ("ﾊﾟｽﾜｰﾄﾞを忘れた", "パスワード", "ﾊﾟｽﾜｰﾄﾞ"),
    ("서버의 디스크가 가득 찼습니다", "디스크를", "디스크"),
    (
        unicodedata.normalize("NFD", "네트워크 오류"),
        "네트워크",
        unicodedata.normalize("NFD", "네트워크"),
    ),
    ("ดิสก์เต็มแล้ว", "เต็ม", "เต็ม"),
    ("डिस्क भर गई है", "डिस्क", "डिस्क"),
    ("panne de réseau", "reseau", "réseau"),
    ("cafe\u0301 fermé", "CAFÉ", "cafe\u0301"),
    ("awaria w Łodzi", "lodzi", "Łodzi"),
    ("Straße gesperrt", "STRASSE", "Straße"),
    ("İstanbul", "istanbul", "İstanbul"),
    ("ο δίσκος", "ΔΙΣΚΟΣ", "δίσκος"),  # noqa: RUF001
    ("soft\u00adware", "\uff53oftware", "soft\u00adware"),
    ("الْقُرْصُ ممتلئ", "القرص", "الْقُرْصُ"),
]


def schema(language):
    return {"search": {"fields": ["notes"], "bm25": language}}


@pytest.mark.parametrize("language", ["english", "none"])
def test_a_word_is_found_and_marked_in_any_script(make, language):
    base = make(schema(language), [{"id": at, "notes": x[0]} for at, x in enumerate(HITS)])
    for at, (_, query, marked) in enumerate(HITS):
        (match,) = base.retrieve(text=query)
        marks = [match.excerpt.text[start:end] for start, end in match.excerpt.highlights]
        assert (match.id, marks) == (str(at), [marked])


@pytest.mark.parametrize(
    ("language", "text", "found", "missed"),
    [
        ("polish", "dyski są pełne", "pelne", "dysk"),
        ("korean", "디스크가 full", "디스크", "fulls"),
        ("chinese", "不可以登录", "可以", "录音"),
        ("none", "the disks", "the", "disk"),
        ("french", "la machine redémarrée", "redémarrer", "la"),
        ("french", "les réseaux", "reseau", "les"),
        ("russian", "мой большой диск", "диски", "мои"),
    ],
)
def test_a_language_stems_if_it_has_a_stemmer(language, text, found, missed):
    base = memory(schema(language), {"notes": text})
    assert [len(base.retrieve(text=x)) for x in (found, missed)] == [1, 0]


def test_a_misspelt_language_is_refused():
    with pytest.raises(cbr.InputError, match='Did you mean "polish"'):
        memory(schema("polsih"))


@given(st.lists(st.sampled_from([*"ab1_-.' \n", "the", "Running", "runs"])).map("".join))
def test_ascii_has_qdrants_own_weights_beside_other_letters_too(text):
    ours, theirs = (
        keyword_encoder("english"),
        qdrant_edge.Bm25(qdrant_edge.Bm25Config(language="english")),
    )
    expected = theirs.embed_document(text)
    for found in ours.encode_documents([text, f"{text} —"]):
        assert (found.indices, found.values) == (expected.indices, pytest.approx(expected.values))
    asked = theirs.embed_query(text)
    assert ours.encode_query(text) == (asked.indices, asked.values)


@pytest.mark.skipif(
    "CBR_TEST_MULTILINGUAL" not in os.environ, reason="CBR_TEST_MULTILINGUAL names no model"
)
def test_a_multilingual_model_finds_meaning_across_languages(make):
    notes = {
        "the disk is full": "服务器磁盘已满",
        "I forgot my password": "パスワードを忘れました",
        "network connection lost": "네트워크 연결이 끊어졌습니다",
        "the printer has no paper": "प्रिंटर में कागज़ नहीं है",
        "invoice was paid twice": "Faktura została zapłacona dwukrotnie",
        "battery drains quickly": "La batterie se décharge trop vite",
    }
    model = os.environ["CBR_TEST_MULTILINGUAL"]
    search = {"fields": ["notes"], "bm25": "none", "dense": model}
    base = make({"search": search}, [{"id": x, "notes": y} for x, y in notes.items()])
    assert [ids(base.retrieve(text=x, min_similarity=0.4)) for x in notes] == [[x] for x in notes]
    assert not base.retrieve(text="my cat is sick", min_similarity=0.4)
