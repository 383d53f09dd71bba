"""A project's tests, for gfx942. Each name starts with the outcome or cause that it must get."""

import multiprocessing
import subprocess
import sys
import threading

import pytest
import torch
import triton
from kernels import double, foreign, in_tf32x3

FITS, TOO_WIDE = (triton.Config({"BLOCK": 64}, num_warps=warps) for warps in (2, 32))


def doubled(values, kernel=double, **options):
    assert values.is_cuda
    out = torch.zeros_like(values)
    kernel[(1,)](values, out, values.numel(), **{"BLOCK": 64} | options)
    return out


def launch():
    values = torch.randn(50, device="cuda")
    torch.testing.assert_close(doubled(values), 2 * values)


def tuned(*configs):
    values, out = torch.randn(50, device="cuda"), torch.zeros(50, device="cuda")
    triton.autotune(list(configs), key=[])(double)[(1,)](values, out, 50)
    torch.testing.assert_close(out, 2 * values)


class Double(torch.autograd.Function):
    @staticmethod
    @torch.amp.custom_fwd(device_type="cuda", cast_inputs=torch.float32)
    def forward(context, values):
        return doubled(values)

    @staticmethod
    def backward(context, gradient):
        return doubled(gradient.contiguous())


def test_pass__forked_process():
    """This comes first, since no fork of a process that has used the GPU can use it."""
    child = multiprocessing.get_context("fork").Process(target=launch)
    child.start()
    child.join()


def test_pass__queries():
    import torch._dynamo  # it refuses to load if two of PyTorch's functions are one object

    properties = torch.cuda.get_device_properties(0)
    assert (properties.gcnArchName, properties.warp_size) == ("gfx942:sramecc+:xnack-", 64)
    assert (properties.multi_processor_count, torch.cuda.get_device_capability()) == (304, (9, 4))
    assert (torch.cuda.is_available(), torch.cuda.device_count()) == (True, 1)
    assert torch.version.hip
    assert "MI300X" in torch.cuda.get_device_name()
    with torch.cuda.device(0), torch.cuda.stream(torch.cuda.Stream()):
        launch()
    torch.cuda.synchronize()


def test_pass__fresh_tensors_hold_poison():
    like = torch.zeros(1 << 20, device="cuda")
    made = [torch.empty(3, device="cuda"), torch.empty_like(like), like.new_empty(5, 7)]
    assert all(tensor.isnan().all() for tensor in made)
    launch()


def test_pass__placement():
    host = torch.ones(3)
    device = host.cuda()
    device += 1
    assert host.tolist() == [1, 1, 1]
    assert device.to(device.device) is device
    assert host.cpu() is host
    made = [device, device[1:] * torch.tensor(2), host.to(device), host.new_ones(1, device=0)]
    made += [torch.as_tensor(host, device="cuda"), torch.nn.Linear(2, 2).to("cuda").weight]
    with torch.device("cuda"):
        made.append(torch.zeros(1))
    assert {tensor.device for tensor in made} == {torch.device("cuda:0")}
    made = [host, host + 1, device.cpu(), torch.from_numpy(host.numpy()), host.pin_memory()]
    assert not any(tensor.is_cuda for tensor in made)
    launch()


def test_pass__training():
    layer = torch.nn.Linear(4, 4, bias=False).cuda()
    source = torch.randn(4, device="cuda", generator=torch.Generator("cuda").manual_seed(1))
    with torch.autocast("cuda"):
        hidden = layer(source)
        out = Double.apply(hidden)
        assert hidden.softmax(0).dtype == hidden.sum().dtype == torch.float32
    assert (hidden.dtype, out.dtype) == (torch.float16, torch.float32)
    out.sum().backward()
    torch.testing.assert_close(layer.weight.grad[0], 2 * source, atol=0.01, rtol=0.01)
    torch.optim.AdamW(layer.parameters()).step()


def test_pass__references_sum_in_fp32():
    logits = torch.randn(8, 32000, device="cuda", dtype=torch.bfloat16)
    assert torch.equal(logits.log_softmax(1), logits.float().log_softmax(1).bfloat16())
    launch()


def test_pass__custom_operator():
    @torch.library.custom_op("project::double", mutates_args=(), device_types="cuda")
    def operator(values: torch.Tensor) -> torch.Tensor:
        return doubled(values)

    assert operator(torch.ones(2, device="cuda")).tolist() == [2, 2]


def test_pass__thread():
    thread = threading.Thread(target=launch)
    thread.start()
    thread.join()


def test_pass__child_process():
    subprocess.run([sys.executable, "-c", "import project_tests as t; t.launch()"], check=True)


def test_pass__rejected_candidate():
    tuned(TOO_WIDE, FITS)


def test_pass__handled_error():
    with pytest.raises(triton.OutOfResources):
        doubled(torch.ones(2, device="cuda"), num_warps=32)
    launch()


def test_out_of_resources__no_candidate_left():
    tuned(TOO_WIDE, triton.Config({"BLOCK": 128}, num_warps=32))


def test_compile_error__in_a_candidate_that_would_not_win():
    tuned(FITS, triton.Config({"BLOCK": 65}, num_warps=1))


def test_not_implemented__a_precision_that_the_compiler_declines():
    in_tf32x3[(1,)](torch.zeros(256, device="cuda"))


def test_wrong_result__assertion():
    values = torch.ones(50, device="cuda")
    torch.testing.assert_close(doubled(values, BLOCK=32), 2 * values)


def test_wrong_result__overrun_that_the_test_ignores():
    with pytest.raises(RuntimeError):
        double[(1,)](torch.ones(60, device="cuda"), torch.ones(50, device="cuda"), 60, BLOCK=64)


def test_failed__host_tensor():
    double[(1,)](torch.ones(2), torch.ones(2), 2, BLOCK=64)


def test_failed__without_the_device():
    assert sys.platform == "plan9"


def test_gpu_unused__operators_only():
    assert torch.ones(2, device="cuda").sum() == 2


def test_failed_at_limit__assertion_after_an_unexecuted_kernel():
    out = torch.full((64,), -1, device="cuda", dtype=torch.int32)
    foreign[(1,)](out)
    assert (out != -1).all()


def test_failed__a_typo_after_an_unexecuted_kernel():
    foreign[(1,)](torch.zeros(64, device="cuda", dtype=torch.int32))
    print(undefined)  # noqa: F821


def test_failed_at_limit__beyond_the_stand_in():
    launch()
    torch.cuda.current_blas_handle()


@pytest.mark.skip(reason="not today")
def test_skipped__by_a_mark():
    launch()
