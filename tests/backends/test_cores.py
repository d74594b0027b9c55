"""The count of usable cores, under the files in which Linux shows its control groups."""

import math

import pytest

from netc.backends import cores

V1 = "4:memory:/box\n3:cpu,cpuacct:/docker/box\n2:cpuset:/box\n0::/box\n"


def v1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": f"{quota}\n", f"{folder}/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("groups", "files", "quota"),
    [
        ("0::/\n", {"cpu.max": "150000 100000\n"}, 1.5),
        ("0::/\n", {"cpu.max": "max 100000\n"}, math.inf),
        ("0::/a/b:c\n", {"a/cpu.max": "200000 100000\n", "a/b:c/cpu.max": "300000 100000\n"}, 2),
        ("0::/a\n", {"b/cpu.max": "100000 100000\n"}, math.inf),
        (V1, v1("cpu,cpuacct", 50000), 0.5),
        (V1, v1("cpu,cpuacct", -1) | v1("cpu,cpuacct/docker/box", 400000), 4),
        (V1, v1("cpu,cpuacct", -1), math.inf),
        (V1, {}, math.inf),
    ],
)
def test_the_quota_is_the_least_of_a_group_and_its_ancestors(groups, files, quota, tmp_path):
    texts = {"proc/self/cgroup": groups} | {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in texts.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert cores.cpu_quota(tmp_path) == quota


def test_a_system_without_control_groups_has_no_quota(tmp_path):
    assert cores.cpu_quota(tmp_path) == math.inf


@pytest.mark.parametrize(("quota", "count"), [(0.2, 1), (1.5, 2), (6, 4), (math.inf, 4)])
def test_both_the_affinity_and_the_quota_limit_the_cores(quota, count, monkeypatch):
    monkeypatch.setattr(cores, "allowed_cores", lambda: [0, 2, 4, 6])
    monkeypatch.setattr(cores, "cpu_quota", lambda: quota)
    assert cores.usable_cores() == count
