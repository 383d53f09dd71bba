"""Splits the text of one logged call into named values, whichever format it has.

The names are those of the benchmark clients' options, in lower case.
"""

import re
from collections import defaultdict
from dataclasses import dataclass

from ..errors import UsageError

CALL_START = re.compile(
    rb"rocblas-bench[ \t]+-|hipblaslt-bench[ \t]+-|rocblas_function\W{0,2}:"
    rb"|function\W{0,2}:\W{0,3}matmul\b|[A-Z][A-Za-z]{0,30}+(?<=TunableOp)_"
)
# A part of every start. Few characters begin these, so the search is several times faster.
_HINT = re.compile(rb"-bench[ \t]|function\W{0,2}:|TunableOp_")
_LONGEST_PROGRAM = len("hipblaslt")
_TRANSPOSE = re.compile(rb"--trans(pose)?[AB] [NTC]\b")
_BENCH_CALL = re.compile(r"[\w \t.+=-]*", re.ASCII)
_OPTION = re.compile(r"--?([A-Za-z]\w*)(?:=(.*))?")
_PROFILE_VALUE = re.compile(r"(\w+) *: *([^,]*)")
_TUNABLE_OP = re.compile(
    r"(?P<op>Gemm|GemmAndBias|GemmStridedBatched|ScaledGemm)TunableOp_(?P<types>[\w:<>]+)"
    r"_(?P<trans>[NT]{2})[\"' ]*[,;\t(][\"' ]*(?P<trans_again>[nt]{2})"
    r"_(?P<m>\d+)_(?P<n>\d+)_(?P<k>\d+)"
    r"(?:_B_(?P<batch_count>\d+))?(?:_ld_(?P<lda>\d+)_(?P<ldb>\d+)_(?P<ldc>\d+))?"
    r"(?:_rw_(?P<by_row>[01]))?(?:_bias_(?P<bias_type>\w+))?(?!\w)",
    re.ASCII,
)
_LIKE_A_SIGNATURE = re.compile(r"[A-Za-z]*Gemm[\w:<>]+(\W+[nt]{2}_|[\"']?[,;\t]|$)")
_TORCH_TYPE = re.compile(r"Float[48]_[a-z0-9]+(?:_x2)?|[^_]+")
_OTHER_NAMES = {
    "f": "function",
    "rocblas_function": "function",
    "r": "precision",
    "sizem": "m",
    "sizen": "n",
    "sizek": "k",
    "transposea": "transa",
    "transposeb": "transb",
    "activation": "activation_type",
}


@dataclass(frozen=True)
class Call:
    writer: str
    """`rocblas`, `hipblaslt` or `tunableop`."""
    values: dict[str, list[str]]
    """A grouped GEMM has several of each size. An option without a value is `true`."""
    is_profile: bool = False


def from_first_call(line: bytes) -> bytes:
    """Return the line from where its first call starts, or nothing if it has no call."""
    if not (hint := _HINT.search(line)):
        return b""
    is_bench = hint[0].startswith(b"-")
    start = CALL_START.search(line, hint.start() - _LONGEST_PROGRAM if is_bench else 0)
    if not start:
        return b""
    end = line[start.start() :]
    if is_bench and b'"' in end:  # a JSON logger's further fields have a time, which never repeats
        call, _, rest = end.partition(b'"')
        return end if b"--" in rest or _HINT.search(rest) else call
    return end


def is_stray_call(line: bytes) -> bool:
    """Tell whether a line in which no call starts still has the options of one."""
    return b"--trans" in line and bool(_TRANSPOSE.search(line))


def without_suffix(text: str) -> str:
    """Drop what a logger put after the call, such as a time, so that repeats look alike."""
    if text.startswith(("rocblas-bench", "hipblaslt-bench")):
        call = _BENCH_CALL.match(text)
        assert call
        # Options after the interruption could change the meaning, so they must be refused.
        return text if re.search(r"\s--\w", text[call.end() :]) else call[0].rstrip()
    if text.startswith(("rocblas_function", "function")):
        return "".join(text.partition("}")[:2])
    return re.split(r"[\r\n\x1b]|\\n", text, maxsplit=1)[0]


def read_call(text: str) -> Call:
    """Read a call, given the text from where CALL_START matched."""
    if text.startswith(("rocblas-bench", "hipblaslt-bench")):
        return _bench_call(text)
    if text.startswith(("rocblas_function", "function")):
        writer = "rocblas" if text.startswith("rocblas") else "hipblaslt"
        return Call(writer, _profile_values(text), is_profile=True)
    return _tunable_call(text)


def _bench_call(text: str) -> Call:
    program, *words = text.split()
    values: defaultdict[str, list[str]] = defaultdict(list)
    waiting = stray = ""
    for word in words:
        if option := _OPTION.fullmatch(word):
            if stray:
                raise UsageError(f"{stray!r} is in the middle of the call.")
            waiting = "" if option[2] else _name(option[1])
            values[_name(option[1])].append(option[2] or "true")
        elif waiting:
            values[waiting][-1], waiting = word, ""
        else:
            stray = stray or word
    return Call(program.removesuffix("-bench"), dict(values))


def _profile_values(text: str) -> dict[str, list[str]]:
    body, closed, _ = re.sub(r"""["'\\]""", "", text).partition("}")
    # hipBLASLt writes the sizes of a group's members as if they were this key's value.
    body = re.sub(r"grouped_gemm *:(?= *m:)", "grouped_gemm: true,", body)
    values: defaultdict[str, list[str]] = defaultdict(list)
    for name, value in _PROFILE_VALUE.findall(body):
        values[_name(name)].append(value.strip())
    if not closed and re.search("gemm|matmul", "".join(values["function"])):
        raise UsageError("the call has no closing brace on its line.")
    return dict(values)


def _tunable_call(text: str) -> Call:
    found = _TUNABLE_OP.match(text)
    if not found and not _LIKE_A_SIGNATURE.match(text):
        return Call("tunableop", {})  # a message that only mentions the operator
    if not found or found["trans"] != found["trans_again"].upper():
        raise UsageError("this is no TunableOp signature that we know.")
    op, types = found["op"], _TORCH_TYPE.findall(found["types"])
    if len(types) != (3 if op == "ScaledGemm" else 1):
        raise UsageError(f"we do not know the types {found['types']}.")
    if (op == "GemmStridedBatched") != bool(found["batch_count"]):
        raise UsageError("the operator and its sizes disagree about a batch.")
    a, b, out = types if op == "ScaledGemm" else types * 3
    # The file does not say, but this is what PyTorch's linear layers and matmuls ask for.
    values = {"alpha": "1", "beta": "0", "a_type": a, "b_type": b, "c_type": out}
    if a == "tf32":
        values |= {"a_type": "f32", "b_type": "f32", "c_type": "f32", "compute_type": "xf32"}
    values |= {"transa": found["trans"][0], "transb": found["trans"][1]}
    for name in ("m", "n", "k", "batch_count", "lda", "ldb", "ldc"):
        if found[name]:
            values[name] = found[name]
    # PyTorch gives the tensor's stride, which means nothing where there is only one column.
    transa, transb = values["transa"], values["transb"]
    columns = {"lda": "m" if transa == "T" else "k", "ldb": "k" if transb == "T" else "n"}
    for name, size in (columns | {"ldc": "n"}).items():
        if found[size] == "1":
            values.pop(name, None)
    if op == "GemmAndBias" or found["bias_type"] not in (None, "None"):
        values |= {"bias_vector": "true", "bias_type": found["bias_type"] or values["c_type"]}
    if op == "ScaledGemm":
        values["scalea"] = values["scaleb"] = "2" if found["by_row"] == "1" else "1"
    named = {name: [value] for name, value in values.items()}
    # With PYTORCH_TUNABLEOP_BLAS_LOG, a further column says what the signature leaves out.
    if "{" in text:
        more = _profile_values(text.partition("{")[2])
        for name in more:
            if name.startswith(("alpha", "beta", "stride_", "activation")):
                named[name] = more[name]
    return Call("tunableop", named)


def _name(written: str) -> str:
    return _OTHER_NAMES.get(written.lower(), written.lower())
