from leafjax.reports.tables import Table, as_latex, as_markdown, as_text, write_table

NAME = "=a|b\n<i>_c_ & 5% \\x"
TABLE = Table(
    "t",
    "Title",
    ["model_name", "Score"],
    [[NAME, "-1.0 ± 0.5"]],
    {"model_name"},
    ["A\nnote"],
    [{"name": NAME, "score": -1.0}],
)


def test_markdown_keeps_text_as_text():
    _, _, header, rule, row, _, note = as_markdown(TABLE).splitlines()
    assert row == r"| =a\|b \<i\>\_c\_ \& 5% \\x | -1.0 ± 0.5 |"
    assert header.startswith("| model_name ")
    assert rule.startswith("| :-") and rule.endswith("-: |")
    assert note == "A note"


def test_latex_keeps_text_as_text():
    lines = as_latex(TABLE).splitlines()
    assert lines[:3] == ["% Title", "% A note", r"\begin{tabular}{lr}"]
    assert lines[6] == (
        r"=a\textbar{}b \textless{}i\textgreater{}\_c\_ \& 5\% \textbackslash{}x & $-$1.0 $\pm$ 0.5 \\"
    )


def test_text_is_aligned():
    assert len({len(line) for line in as_text(TABLE).splitlines()[1:]}) == 1


def test_csv_guards_text_and_leaves_numbers(tmp_path):
    write_table(tmp_path, TABLE)
    content = (tmp_path / "t.csv").read_text()
    assert "\"'=a|b" in content and content.rstrip().endswith('",-1.0')
