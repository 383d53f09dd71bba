import pytest

from gfxmatrix.matrix.errors import UsageError
from gfxmatrix.matrix.gate import accepts, device_ids, judge, parse_list
from gfxmatrix.matrix.selectors import select


def findings(predicate, expect):
    targets = select("all")
    answers = {one: predicate(str(one)) for one in [*device_ids(targets), *targets]}
    return judge(answers, select(expect))


def test_a_right_gate_has_no_findings():
    assert not findings(lambda arch: arch.split(":")[0] in ("gfx942", "gfx950"), "gfx942,mi355x")


def test_omissions_and_wrong_acceptances():
    found = findings(lambda arch: arch.startswith(("gfx110", "gfx90c")), "gfx110x,gfx1151")
    assert (found.forgotten, found.wrongly_accepted) == (["gfx1151"], ["gfx90c"])
    assert not found.changes_with_suffix


def test_comparing_with_the_bare_name_misses_every_real_device():
    found = findings(lambda arch: arch == "gfx90a", "gfx90a")
    assert found.forgotten == ["gfx90a"]
    assert found.changes_with_suffix["gfx90a"]["gfx90a"] is True


def test_a_suffix_may_matter_only_where_it_is_expected_to():
    def predicate(arch):
        return arch.startswith("gfx90a") and "xnack+" not in arch

    assert not findings(predicate, "gfx90a:xnack-")
    assert list(findings(predicate, "gfx90a").changes_with_suffix) == ["gfx90a"]
    assert findings(predicate, "gfx90a:xnack+").forgotten == [
        "gfx90a:sramecc+:xnack+",
        "gfx90a:sramecc-:xnack+",
    ]


def test_an_error_is_a_finding_and_not_a_no():
    found = findings(lambda arch: "ValueError" if arch.startswith("gfx90a") else False, "gfx90a")
    assert found
    assert (found.errors, found.forgotten) == ({"gfx90a": "ValueError"}, [])


@pytest.mark.parametrize(
    "text",
    [
        "gfx90a:xnack-;gfx11-generic",
        "PYTORCH_ROCM_ARCH='gfx90a:xnack- gfx11-generic'",
        "amdgpu_target=gfx90a:xnack-,gfx11-generic",
        "HIPFLAGS=--offload-arch=gfx90a:xnack- --offload-arch=gfx11-generic",
        '["gfx90a:xnack-", "gfx11-generic"]\r\n',
    ],
)
def test_lists_as_builds_write_them(text):
    devices = device_ids(select("gfx90a:sramecc+,gfx1151,gfx1201"))
    accepted = [str(device) for device in devices if accepts(parse_list(text), device)]
    assert accepted == ["gfx90a:sramecc+:xnack-", "gfx1151"]


@pytest.mark.parametrize("text", ["", "gfx94x", "cdna"])
def test_a_list_holds_target_ids_only(text):
    with pytest.raises(UsageError):
        parse_list(text)
