"""The installed programs, and the files that come with them."""

import re

import pytest

from harness import SOURCE, Host, mad, process


def files(prefix):
    return {str(path.relative_to(prefix)).removesuffix(".gz")
            for path in prefix.rglob("*") if path.is_file()}


def man(prefix, page):
    done = process.run(["man", "--warnings", "-M", prefix / "share/man", page],
                       {"MANWIDTH": "80", "LC_ALL": "C.UTF-8"})
    assert done.stderr == ""
    return done.stdout


def words(text):
    return re.findall(r"\w+", text.lower())


def complete(prefix, line):
    script = """
        source "$1"; shift
        compopt() { echo FILES; }
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        "_$1" "$1" "${@: -1}" "${@: -2:1}"
        echo "${COMPREPLY[@]}"
    """
    completion = prefix / "share/bash-completion/completions" / line.split()[0]
    return process.run(["bash", "-c", script, "bash", completion, *line.split(" ")],
                       {"PATH": f"{prefix}/bin:{prefix}/sbin:/usr/bin:/bin"}).stdout.split()


@pytest.mark.parametrize("origin", ["from_deb", "from_clone"])
def test_a_cluster_fails_over(request, origin, use_programs, sim, make_cluster):
    prefix = request.getfixturevalue(origin)
    use_programs(prefix)
    cluster = make_cluster(sim).start()
    old, host = cluster.master(), Host(sim)
    assert old.smd.resolve() == prefix / "sbin/smd"
    host.join_broadcast()
    group = host.join(mad.ipoib_group(1))
    old.kill()
    cluster.wait_pointed_at(cluster.wait_settled())
    assert group in host.members()
    cluster.start()
    assert old.role() == "standby"


def test_cmake_and_both_packages_install_the_same_files(from_deb, from_clone, built):
    rpm = process.run(["rpm", "-qp", "--qf", "[%{FILEMODES:perms} %{FILENAMES}\n]",
                       built("smd-[0-9]*[!c].rpm")]).stdout
    in_rpm = set(re.findall(r"^-\S+ /usr/(.*?)(?:\.gz)?$", rpm, re.M))
    assert {path for path in in_rpm if "licenses" not in path} == files(from_clone)
    assert files(from_deb) == files(from_clone) | {"share/doc/smd/changelog",
                                                   "share/doc/smd/copyright"}


def test_the_man_pages_hold_every_word_of_their_sources(from_deb):
    smctl, smd = (process.run([from_deb / path, "--help"]).stdout
                  for path in ("bin/smctl", "sbin/smd"))
    drill = process.run([from_deb / "bin/smctl", "drill", "--help"]).stdout
    for page, source in (("smd", smd.rpartition("\n\n")[0]),
                         ("smctl", smctl.rpartition("\n\n")[0] + drill),
                         ("smd.conf", (SOURCE / "docs/operators/configuration.md").read_text())):
        source = re.sub(r"^\|.*\n\|-.*|^```.*|Usage:|#[\w-]+\)", "", source, flags=re.M)
        text = man(from_deb, page)
        assert set(words(source)) <= set(words(text))
        assert not re.search(r"\*\*|```|\|-|\]\(", text), "Markdown is left"


@pytest.mark.parametrize("line, offered", [
    ("smctl dr", "drain drill"),
    ("smctl --json --socket /run/x safe", "safe-to-stop"),
    ("smctl config ch", "check"),
    ("smctl config check ", "FILES"),
    ("smctl config p", "pull"),
    ("smctl config h", "history"),
    ("smctl config apply --f", "--force"),
    ("smctl --socket ", "FILES"),
    ("smctl drill crash ", ""),
    ("smctl help dr", "drain drill"),
    ("smctl drill f", "freeze"),
    ("smctl drill crash --dry", "--dry-run"),
    ("smctl drill crash --repeat ", ""),
    ("smctl topology --format s", "slurm"),
    ("smctl nonsense ", ""),
    ("smd --no", "--node"),
    ("smd --Pc", "--Pconfig"),
])
def test_completion(from_deb, line, offered):
    assert complete(from_deb, line) == offered.split()


@pytest.mark.parametrize("command", ["drill", "log-level", "config show"])
def test_completion_offers_the_operands_that_the_help_lists(from_deb, command):
    text = process.run([from_deb / "bin/smctl", *command.split(), "--help"]).stdout
    listed = re.search(r"^[A-Z]+ is ([^.]*)", text, re.M)[1].replace("(the default)", "")
    assert complete(from_deb, f"smctl {command} ") == re.split(r"\s*,\s+|\s+or\s+", listed)


def test_the_example_sets_nothing_and_every_line_in_it_works(from_deb, tmp_path):
    example = (from_deb / "../etc/smd/smd.conf").read_text()
    assert not re.search(r"^[^#\n]", example, re.M)
    enabled = re.sub(r"/etc/\w+/", f"{tmp_path}/", re.sub(r"^#(?=\w)", "", example, flags=re.M))
    (tmp_path / "smd.conf").write_text(enabled)
    (tmp_path / "smd.conf").chmod(0o600)
    (tmp_path / "partitions.conf").write_text("Default=0x7fff, ipoib : ALL=full;\n")
    (tmp_path / "qos-policy.conf").write_text("qos-ulps\ndefault : 0\nend-qos-ulps\n")
    (tmp_path / "ib-node-name-map").write_text('0x1 "leaf"\n')
    process.run([from_deb / "bin/smctl", "keygen", tmp_path / "cluster.key"])
    done = process.run([from_deb / "bin/smctl", "config", "check", tmp_path / "smd.conf"])
    assert "warning" not in done.stdout + done.stderr
