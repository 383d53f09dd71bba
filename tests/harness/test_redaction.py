"""No secret survives, however a program has quoted, wrapped or cut it."""

import base64
import html
import json
import shlex
import textwrap
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gfxmatrix.harness.common.redaction import Redactor
from gfxmatrix.harness.judge.observation import End, Observation
from gfxmatrix.harness.judge.rules import judge
from gfxmatrix.matrix.cases import make_case

# A secret is runs of capitals, which nothing else in these tests has, between awkward characters.
runs = st.text("GHJKLMNPQRSTVWXYZ", min_size=3, max_size=24)
awkward = st.sampled_from(
    ["", " ", "\n", "\r\n", "\\", "'", '"', "/", "+", "=", "&", "é", "%", "\t"]
)
secrets = st.lists(st.tuples(runs, awkward).map("".join), min_size=3, max_size=5).map("".join)
PRINTERS = [
    *(str, repr, ascii, json.dumps, shlex.quote, html.escape, quote, quote_plus),
    lambda text: repr(text.encode()),
    lambda text: repr(json.dumps({"key": text})),
    lambda text: " ".join(text.split()),
    lambda text: text.encode("unicode_escape").decode(),
]


def capitals(text):
    return [letter for letter in text if letter in "GHJKLMNPQRSTVWXYZ"]


@settings(max_examples=100)
@given(secrets, st.sampled_from(PRINTERS), st.integers(0, 700))
def test_nothing_of_a_secret_is_left_wherever_the_message_is_cut(secret, printer, before):
    text = f"{'.' * before} {printer(secret)}; end"
    seen = Observation(End.FAILED, text, "error", said=text, native=text)
    ending = judge(seen.redacted(Redactor({"OSS_ACCESSKEY": secret})))
    assert not capitals(ending.message + ending.fields["native"])
    assert ending.fields["native"].endswith(" end")


@given(st.text("GHJKLMNPQRSTVWXYZ0123456789", min_size=32, max_size=80), st.integers(8, 31))
def test_a_piece_that_a_program_cut_or_wrapped_is_hidden(secret, cut):
    redactor = Redactor({"MY_TOKEN": secret})
    assert redactor.text(f"'{secret[:cut]}...{secret[-cut:]}'") == "'***...***'"
    assert not capitals(redactor.name(f"test[{secret[: cut + 8]}]").replace("MY_TOKEN", ""))
    assert redactor.text(textwrap.fill(secret, len(secret) // 2 + 1)) == "***\n***"
    assert secret.lower()[:20] not in redactor.text(secret.lower())
    assert len(redactor.text(base64.b64encode(f"user:{secret}".encode()).decode())) < 20
    assert redactor.text(base64.b64encode(secret.encode()).decode()).strip("=") == "***"


@given(secrets, st.sampled_from(PRINTERS))
def test_an_id_holds_no_secret_and_outlasts_its_value(secret, printer):
    case = make_case("tests", "gfx950", "hip", "none", {"test": f"t[{printer(secret)}]"})
    redactor = Redactor({"key": secret})
    hidden = redactor.case_id(case.id)
    assert not capitals(hidden)
    assert redactor.case_id(hidden) == hidden


def test_tests_with_different_secrets_keep_different_names():
    redactor = Redactor({"A_KEY": "first-value", "B_KEY": "second-value"})
    names = ["first-value", "second-value", "ghp_" + "1" * 36, "ghp_" + "2" * 36]
    assert len({redactor.name(f"test[{name}]") for name in names}) == 4


@pytest.mark.parametrize(
    "line",
    [
        "prog --api-key=XYZ",
        "prog --api-key XYZ --other",
        "prog --hf_token 'X Y Z'",
        "env api_key=XYZ prog",
        "sh -c 'prog --password XYZ'",
        "curl https://me:XY@Z@host/a?api_key=XYZ",
        "curl --header 'authorization: Bearer XYZ'",
    ],
)
def test_secrets_on_a_command_line(line):
    redactor = Redactor({}, shlex.split(line))
    assert not capitals(redactor.text(line) + redactor.name(line, distinct=False))


def test_a_secret_from_the_command_line_is_hidden_where_the_program_echoes_it():
    assert Redactor({}, ["prog", "--api-key", "XYZXYZXYZ"]).text("bad: XYZXYZXYZ") == "bad: ***"


def test_ordinary_text_is_left_alone(tmp_path):
    line = "serve --max-tokens 128 --tokenizer gpt2 --num-key-value-heads=8"
    line += f" --no-auth {tmp_path}/keyring.py"
    (key := tmp_path / "id").touch()
    variables = {"SSH_KEY": str(key), "KEYRING": "keyring.backends.null", "PATH": "--tokenizer"}
    assert Redactor(variables, line.split()).text(line) == line


@pytest.mark.parametrize(
    "line",
    [
        "prog --user me:XYZ --auth XYZ --pass=XYZ",
        "{'password': 'XYZ'}",
        json.dumps('{"api_key": "XYZ"}'),
        "secret = 'XYZ'",
        "x-api-key: XYZ",
        "Cookie: id=XYZ",
        "https://host/a?x-amz-signature=XYZ&sig=XYZ",
        "sk-proj-" + "XYZ1" * 8,
        "eyJXYZXYZXYZ.eyJXYZXYZXYZ.XYZ",
    ],
)
def test_secrets_that_no_variable_holds(line):
    assert not capitals(Redactor({}).text(line))


@pytest.mark.parametrize(
    ("name", "value", "text", "wanted"),
    [
        ("DB_PASSWORD", "hunter2", "bad 'hunter2', hunter22", "bad '***', hunter22"),
        ("DB_PASSWORD", "test", "a test", "a test"),
        ("MAX_TOKENS", "4096", "needs 4096", "needs 4096"),
        ("CACHE_KEY", "gfx950", "on gfx950", "on gfx950"),
        ("DATABASE_URL", "db://me:XYZ%40XYZXY@host", "bad XYZ@XYZXY", "bad ***"),
        ("A_TOKEN", "XYZ123XYZ", "XYZ\x1b[1m123\x1b[0mXYZ", "***"),
    ],
)
def test_short_and_indirect_secrets(name, value, text, wanted):
    assert Redactor({name: value}).text(text) == wanted


def test_a_note_is_hidden_by_its_key():
    notes = {"api_key": "XYZ", "sort_key": "m"}
    assert Redactor({}).deep(notes) == notes | {"api_key": "***"}
