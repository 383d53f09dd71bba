"""The one place where a status, an exception's text or native output becomes an outcome."""

import re
from dataclasses import dataclass, field
from typing import Any

from .outcomes import Outcome

_MOST_TEXT = 1 << 20
_MOST_MESSAGE = 400

# In order of precedence. Libraries report a missing file as "invalid value" or by aborting, so
# the cause must win over the status and the signal that follow it.
_SIGNS: list[tuple[Outcome, list[str]]] = [
    (
        Outcome.RUNNER_FAULT,
        [
            r"no ROCm-capable device is detected",
            r"hipErrorNoDevice",
            r"No HIP GPUs are available",
            r"Unable to open /dev/kfd",
            r'custom device "/dev/kfd"',
            r"cannot get device count",
            r"No WDDM adapters found",
            r"GPUs may be occupied by other processes",
            r"No space left on device|Disk quota exceeded",
            r"hipErrorInsufficientDriver|(?<!CUDA )driver version is insufficient",
            r"hipErrorECCNotCorrectable|uncorrectable ECC error",
        ],
    ),
    (
        Outcome.MISSING_KERNELS,
        [
            r"(?:Cannot read|Could not load) .{0,1024}?TensileLibrary",
            r"Could not initialize Tensile",
            r"hipsparselt_error: Could not load",
            r"hipModuleLoad failed",
            r"invalid device function|hipErrorInvalidDeviceFunction",
            r"invalid kernel file|device kernel image is invalid|hipErrorInvalidImage",
            r"hipErrorNoBinaryForGpu(?! ?: continue)",
            r"Cannot find CO in the bundle|Missing CO for these ISAs",
            r"No compatible code objects found|Failed to load fat binary",
            r"no kernel image is available",
            r"HSA_STATUS_ERROR_INVALID_ISA",
            r"rocblas_status_(?:excluded_from_build|arch_mismatch)|_STATUS_ARCH_MISMATCH",
            r"rocBLAS call failed with status 1[45]\b",
            r"not compiled for (?:the )?current AMD GPU|Cannot find Symbol with name",
            r"kernel not found in any loaded module|Kernel .{1,300} not found in any loaded module",
            r"miopenStatusVersionMismatch|ROCSPARSE_STATUS_ARCH|rocsparse_status_arch_mismatch",
        ],
    ),
    (
        Outcome.OUT_OF_RESOURCES,
        [
            r"out of resource: ",
            r"too many resources requested for launch|hipErrorLaunchOutOfResources",
            r"HSA_STATUS_ERROR_(?:OUT_OF_REGISTERS|INVALID_ALLOCATION)",
            # LLVM's words for LDS, scratch memory and registers.
            r"(?:memory|size|registers) \(\d+\) exceeds limit \(\d+\)",
            r"ran out of registers during register allocation",
        ],
    ),
    (
        Outcome.NOT_IMPLEMENTED,
        [
            r"rocblas_status_not_implemented|rocBLAS call failed with status 2\b",
            r"HIP(?:BLAS|SPARSE)_STATUS_NOT_SUPPORTED",
            r"hipBLASLt on an? unsupported architecture!(?! Overriding)",
            r"Unsupported GPU target|Cannot find a supported arch|unsupported target: 'gfx",
            r"quantization is not supported on gfx",
            r"not supported in this architecture",
            r"Unsupported (?:[lr]hs )?dtype|Unsupported conversion from",
            r"input_precision must be one of",
            r"not implemented for '",
            r"only supported on CUDA devices with compute capability",
            r"No available kernel\. +Aborting execution",
            r"No viable backend for scaled_dot_product_attention",
            r"(?:is|are) not (?:yet )?(?:supported|implemented) (?:on|for|in|with) (?:ROCm|gfx\w+)",
            r"only (?:supported|enabled) (?:on|for) (?:gfx\w+|ROCm \d|MI\d)",
            r"miopenStatus(?:NotImplemented|UnsupportedOp)|rocsparse_status_not_implemented",
        ],
    ),
    (
        Outcome.NO_SOLUTION,
        [
            r"no heuristic function available",
            r"No suitable algorithm was found|Unable to find a (?:suitable|valid \w+) algorithm",
            r"rocBLAS error: No (?:Tensile|hipBLASLt) solution found",
            r"NoValidChoicesError|No choices to select",
        ],
    ),
    (
        Outcome.COMPILE_ERROR,
        [
            r"Illegal instruction detected",
            r"static assertion failed",
            r"needs target feature",
            r"LLVM ERROR",
            r"Unknown SGPR limit|No ISA opcode found",
            r"Only one target architecture can be defined",
            r"reference to __host__ function",
            r"CompilationError|PassManager::run failed|Implicit conversion of CUDA __nv_",
            r"HIPRTC_ERROR_COMPILATION|Code object build failed|No valid triton configs",
            r"error in backend: |Cannot select: |errors? generated when compiling for gfx",
            r"couldn't allocate (?:input|output) reg|instruction not supported on this GPU",
            # Any diagnostic of clang's or its assembler's.
            r"(?:<inline asm>|\.(?:hip|cuh?|cl|cpp|hpp|h|s)):\d+:\d+: (?:fatal )?error: ",
        ],
    ),
    (
        Outcome.CRASH,
        [
            r"Memory access fault by GPU",
            r"HW Exception by GPU",
            r"HSA_STATUS_ERROR_(?:MEMORY_APERTURE_VIOLATION|EXCEPTION)",
            r"illegal memory access|hipErrorIllegalAddress",
            r"HSA_STATUS_ERROR_(?:ILLEGAL_INSTRUCTION|MEMORY_FAULT)",
            r"unspecified launch failure|device-side assert triggered",
            r"Fatal Python error",
            r"died with <Signals|Received signal: SIG",
            r"node down: Not properly terminated|crashed while running",
        ],
    ),
    (
        Outcome.WRONG_RESULT,
        [
            r"(?:Tensor-likes|Scalars|Arrays) are not (?:close|(?:almost )?equal)",
            r"Not equal to tolerance",
            r"The difference between .{1,200} which exceeds",
            # How C++ programs, ROCm's examples among them, say that their own check failed.
            r"(?i:(?<!size )(?<!shape )\bmismatch(?:es)? (?:at|in) (?:index |element |\d|\[))",
            r"(?m:^Validation failed)",
        ],
    ),
]
_PATTERNS = [(outcome, re.compile("|".join(signs))) for outcome, signs in _SIGNS]
_SOURCE_POSITION = re.compile(r"^\S+\.py:\d+:\d+: ")  # the same cause in another file is the same
_FIGURES = re.compile(
    r"out of resource: (.{1,40}?),?\s*Required: (\d{1,18}),? ?Hardware limit: (\d{1,18})"
)
_LLVMS_FIGURES = re.compile(r"(local memory|registers) \((\d{1,18})\) exceeds limit \((\d{1,18})\)")
# GoogleTest's EXPECT_EQ, EXPECT_LT, EXPECT_TRUE and their kin, with the values on further lines.
_COMPARISON = re.compile(
    r"^(?:Expected equality of these values:|Expected: \(|Value of: ).*(?:\n(?: |Expected).*){0,8}",
    re.MULTILINE,
)
_STATUS = re.compile(r"hipSuccess|(?:hip|cuda)Error|cudaSuccess|(?i:status_?success)")


@dataclass(frozen=True)
class Diagnosis:
    """What a text says of a failure."""

    outcome: Outcome
    message: str
    """The line that decided the outcome. Empty if no line did."""
    fields: dict[str, Any] = field(default_factory=dict)
    """`resource`, `required` and `limit`, where the text gave them."""


def classify(text: str, otherwise: Outcome = Outcome.FAILED) -> Diagnosis:
    """Name a failure. Never call this for work that succeeded: harmless text can look fatal."""
    text = text[-_MOST_TEXT:]
    for outcome, pattern in _PATTERNS:
        if found := pattern.search(text):
            start = text.rfind("\n", 0, found.start()) + 1
            line = text[max(start, found.start() - _MOST_MESSAGE // 2) :].partition("\n")[0]
            line = _SOURCE_POSITION.sub("", line)
            fields = _figures(text) if outcome is Outcome.OUT_OF_RESOURCES else {}
            return Diagnosis(outcome, line.strip()[:_MOST_MESSAGE], fields)
    return Diagnosis(otherwise, "")


def failed_comparison(text: str) -> str:
    """Return GoogleTest's first failed assertion in the text, if it compares results.

    One that compares a call's status says nothing about the numbers.
    """
    found = _COMPARISON.search(text[-_MOST_TEXT:])
    return found[0][:_MOST_MESSAGE] if found and not _STATUS.search(found[0]) else ""


def with_pass_error(message: str, printed: str) -> str:
    """Return the reason that a pass printed, where Triton's message says only that it failed."""
    reason = re.search(r"^.*?:\d+: error: (.*)", printed[-_MOST_TEXT:], re.MULTILINE)
    return reason[1][:_MOST_MESSAGE] if reason and "PassManager::run failed" in message else message


def _figures(text: str) -> dict[str, Any]:
    if not (every := _FIGURES.findall(text) or _LLVMS_FIGURES.findall(text)):
        return {}
    # Earlier ones can be candidates that an autotuner rejected.
    name, required, limit = every[-1]
    # PyTorch's Inductor puts the kernel's name where Triton says "shared memory".
    resource = name if name in ("threads", "registers") else "lds"
    return {"resource": resource, "required": int(required), "limit": int(limit)}
