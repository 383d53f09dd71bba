import pytest

from gfxmatrix.matrix.classify import classify

SAID = {
    "missing_kernels": [
        "rocBLAS error: Cannot read /a b/TensileLibrary.dat: Illegal seek for GPU arch : gfx1151",
        'rocblaslt error: Could not load "TensileLibrary_lazy_gfx950.dat"\nINVALID_VALUE',
        "hipsparselt_error: Cannot read /x/TensileLibrary_lazy_gfx1201.dat\n"
        "HIPSPARSE_STATUS_NOT_SUPPORTED",
        "HIP error: invalid device function",
        "hipErrorNoBinaryForGpu: Unable to find code object for all current devices!\n"
        "Fatal Python error: Aborted",
        "Triton Error [HIP]:  Code: 209, Messsage: no kernel image is available for execution",
        "Flash attention was not compiled for current AMD GPU architecture. Attempting to run on",
    ],
    "out_of_resources": ["error: stack frame size (300000) exceeds limit (131056) in 'k'"],
    "not_implemented": [
        "RuntimeError: No available kernel.  Aborting execution.",
        "RuntimeError: No available kernel. Aborting execution.",
        "RuntimeError: miopenStatusNotImplemented",
        "rocblas_status_not_implemented",
        "k.py:8:1: error: unsupported target: 'gfx1030'",
        "rocblas_invoke: rocBLAS call failed with status 2",
        "CUDA error: HIPBLAS_STATUS_NOT_SUPPORTED when calling `x`",
        "CompilationError: type fp8e4b15 not supported in this architecture",
        "Attempting to use hipBLASLt on a unsupported architecture!",
    ],
    "no_solution": [
        "no heuristic function available for current configuration",
        "MIOpen Error: a.cpp:275: No suitable algorithm was found to execute the required",
        "NoValidChoicesError: No choices to select. Provided reason: none fit",
    ],
    "compile_error": [
        "<inline asm>:14:20: error: not a valid operand.",
        "fatal error: error in backend: Cannot select: intrinsic %llvm.amdgcn.mfma",
        "reduce.hip:3:5: error: use of undeclared identifier 'x'",
        "Illegal instruction detected: Invalid dpp_ctrl value: broadcasts are not supported",
        "LLVM ERROR: No match found in MFMA database\nFatal Python error: Aborted",
    ],
    "runner_fault": [
        "Hip error: 'no ROCm-capable device is detected'(100)\nCould not initialize Tensile host",
        "Unable to open /dev/kfd read-write: Invalid argument",
    ],
    "crash": ["HW Exception by GPU node-1 (Agent handle: 0x1) reason :GPU Hang"],
    "wrong_result": [
        "MISMATCH in 128 of 128: [0] is 400, expected 0",
        "Validation failed. Errors: 3",
        "AssertionError: Tensor-likes are not close!",
        "Not equal to tolerance",
    ],
    "failed": [
        "size mismatch at index 1",
        "version mismatch in x",
        "lint.py:3:5: error: a type checker's complaint",
        "HIPBLAS_STATUS_INVALID_VALUE when calling `hipblasLtMatmulAlgoGetHeuristic(",
        "rocblas_invoke: rocBLAS call failed with status 4",
        "rocblas_invoke: rocBLAS call failed with status 21",
        "hipErrorNoBinaryForGpu : continue parsing remaining modules",
        "Attempting to use hipBLASLt on an unsupported architecture! Overriding blas backend",
    ],
}


@pytest.mark.parametrize(("outcome", "text"), [(k, text) for k in SAID for text in SAID[k]])
def test_what_amd_software_prints(outcome, text):
    assert classify(text).outcome == outcome


@pytest.mark.parametrize(
    ("text", "figures"),
    [
        ("out of resource: threads, Required: 2048, Hardware limit: 1024", ("threads", 2048, 1024)),
        ("error: local memory (90000) exceeds limit (65536) in 'k'", ("lds", 90000, 65536)),
        ("out of resource: shared memoryRequired: 9Hardware limit: 8", ("lds", 9, 8)),
        ("out of resource: triton_mm\nRequired: 196608 Hardware limit: 8", ("lds", 196608, 8)),
    ],
)
def test_resource_figures(text, figures):
    diagnosis = classify(f"noise\n{text}")
    assert diagnosis.outcome == "out_of_resources"
    assert tuple(diagnosis.fields.values()) == figures
