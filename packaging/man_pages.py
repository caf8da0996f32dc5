"""Writes the man pages from the programs' --help and the manual, so that they cannot drift.

    man_pages.py BIN_DIR OPERATORS_DOCS_DIR OUT_DIR
"""

import re
import subprocess
import sys
from pathlib import Path

PAGES = {"smd": 8, "smctl": 1, "smd.conf": 5}
SMD_SECTIONS = ("The service", "Files")  # of install.md


def escape(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
    text = re.sub(r"[^\x00-\x7f]", lambda found: rf"\[u{ord(found[0]):04X}]", text)
    return re.sub(r"^\.", r"\\&.", text, flags=re.M)


def prose(text: str) -> str:
    """Markdown's code, emphasis and links. A linked page is named, for the reader to find."""
    text = re.sub(r"\[([^]]+)\]\(([\w-]+\.md)[^)]*\)",
                  lambda link: link[2] if link[1] == link[2] else f"{link[1]} ({link[2]})", text)
    text = re.sub(r"\[([^]]+)\]\(#[^)]*\)", r"\1", text)
    text = re.sub(r"^ +", "", escape(text), flags=re.M)
    return re.sub(r"`([^`]+)`|\*\*([^*]+)\*\*", r"\\fB\1\2\\fR", text)


def example(text: str) -> str:
    return f".IP\n.EX\n{escape(text)}\n.EE"


def table(block: str) -> str:
    """As a list, which fits any terminal: the first cell is a tag, and the last is its text."""
    heads, _, *rows = ([cell.strip().replace(r"\|", "|") for cell in re.split(r"(?<!\\)\|", line)]
                       [1:-1] for line in block.splitlines())
    items = []
    for tag, *middle, text in rows:
        notes = "".join(f" ({head.lower()}: {cell})" for head, cell in zip(heads[1:], middle))
        items.append(f".TP\n{prose(tag + notes)}\n{prose(text)}".rstrip())
    return "\n".join(items)


def block_to_roff(block: str) -> str:
    if heading := re.match(r"(#+) (.*)", block):
        title = heading[2].replace("`", "")
        major = len(heading[1]) <= 2
        return f'.SH "{escape(title.upper())}"' if major else f'.SS "{escape(title)}"'
    if block.startswith("```"):
        return example("\n".join(block.splitlines()[1:-1]))
    if block.startswith("  "):
        return example(re.sub(r"^(    |  )", "", block, flags=re.M))
    if block.startswith("|"):
        return table(block)
    if block.startswith("- "):
        return "\n".join(f".IP \\(bu 2\n{prose(item)}" for item in block[2:].split("\n- "))
    return f".PP\n{prose(block)}"


def markdown(text: str) -> str:
    """Also a command's help, which is paragraphs and indented examples."""
    blocks = re.findall(r"^```.*?^```|^[^\n]+(?:\n[^\n]+)*", text, flags=re.M | re.S)
    return re.sub(r"(^\.S[HS] .*\n)\.PP\n", r"\1", "\n".join(map(block_to_roff, blocks)),
                  flags=re.M)


def sections(path: Path, titles: tuple[str, ...]) -> str:
    found = {text.split("\n")[0]: text for text in path.read_text("utf-8").split("\n## ")}
    return markdown("\n".join(f"## {found[title]}" for title in titles))


def ask(*words: object) -> str:
    return subprocess.check_output(list(map(str, words)), encoding="utf-8")


def options(help_text: str) -> str:
    pairs = re.findall(r"^ +((?:-\w, )?--\S+(?: [A-Z0-9.]+)?) +(.*)", help_text, flags=re.M)
    return ".SH OPTIONS\n" + "\n".join(f".TP\n\\fB{escape(flag)}\\fR\n{prose(text)}"
                                       for flag, text in pairs)


def introduction(help_text: str) -> str:
    usage, description = help_text.split("\n\n")[0].removeprefix("Usage: ").split("\n", 1)
    return f".SH SYNOPSIS\n{escape(usage)}\n.SH DESCRIPTION\n{prose(description)}"


def smd_page(smd: Path, docs: Path) -> list[str]:
    help_text = ask(smd, "--help")
    return [introduction(help_text), options(help_text),
            sections(docs / "install.md", SMD_SECTIONS)]


def smctl_page(smctl: Path) -> list[str]:
    help_text = ask(smctl, "--help")
    parts = [introduction(help_text), options(help_text)]
    for topic, command in re.findall(r"^(?:(?<=\n\n)(\S.*?):?\n)?  ([a-z]\S*(?: \S+)?)  ",
                                     help_text, flags=re.M):
        if topic:
            parts.append(f'.SH "{escape(topic.upper())}"')
        usage, summary, details = ask(smctl, *command.split(), "--help").split("\n", 2)
        summary = summary.strip()
        parts += [f'.SS "{escape(usage.removeprefix("Usage: smctl ").strip())}"',
                  prose(f"{summary[0].upper()}{summary[1:]}."), markdown(details)]
    return parts


def configuration_page(docs: Path) -> list[str]:
    _, text = (docs / "configuration.md").read_text("utf-8").split("\n", 1)
    return [markdown(f"## Description\n{text}")]


def main(programs: Path, docs: Path, out: Path) -> None:
    version = ask(programs / "smd", "--version").strip()
    for name, purpose, parts in (
            ("smd", "InfiniBand subnet manager that fails over", smd_page(programs / "smd", docs)),
            ("smctl", "ask and steer smd", smctl_page(programs / "smctl")),
            ("smd.conf", "configuration of smd", configuration_page(docs))):
        others = ", ".join(f"\\fB{page}\\fR({PAGES[page]})" for page in PAGES if page != name)
        lines = [f'.TH {name.upper()} {PAGES[name]} "" "{version}"',
                 ".nr HY 0", ".nh", ".ad l",  # a key or a path must not be hyphenated
                 ".SH NAME", f"{name} \\- {purpose}", *filter(None, parts),
                 '.SH "SEE ALSO"', others, ".PP", "The manual is in /usr/share/doc/smd.", ""]
        (out / f"{name}.{PAGES[name]}").write_text("\n".join(lines), "ascii")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
