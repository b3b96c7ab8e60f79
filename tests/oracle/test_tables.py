"""CSV and raw files as programs and spreadsheets save them, through the run command."""

import numpy as np
import pytest
from graphs import quantization
from product import EXAMPLE, EXAMPLE_DATA, cli_json, refusal
from test_samples import VALUES, copying, refused, run

ROWS = [[0.5, -1234.25, 3], [1e-3, 0, 70000]]
PLAIN = "0.5,-1234.25,3\n1e-3,0,70000\n"


def table(folder, text, name="data.csv"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / name


def values(model, data, *options):
    outputs = [each.reshape(len(each), -1) for each in run(model, data, *options).values()]
    return np.hstack(outputs).tolist()


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        PLAIN.rstrip(),
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace(",", "\t").encode("utf-16"),
        PLAIN.replace(",", "  "),
        PLAIN.replace(",", " , "),
        PLAIN.replace("\n", ",\n,,,\n\n"),
        "sep=|\n" + PLAIN.replace(",", "|"),
        "Größe,b,c\n".encode("latin-1") + PLAIN.encode(),
        "Readings of May 2024\nRun,7\n\na,b,c\n" + PLAIN,
        "label,a,b,c\n,cm,cm,kg\n1,0.5,-1234.25,3\n0,1e-3,0,70000\n",
        "# a,b,c\n" + PLAIN + "# 2 rows\n",
        "a,b,c\n" + PLAIN.replace("\n", "\na,b,c\n", 1),
        ",0,1,2\n0,0.5,-1234.25,3\n1,1e-3,0,70000\n",
        ",,a,b,c\n,,0.5,-1234.25,3\n,,1e-3,0,70000\n",
        "a;b;c\n0,5;-1234,25;3\n1,0E-03;0;70000\n",
        "0,5;-1.234,25;3\n0,001;0;70.000\n",
        '"0.5","-1,234.25","+3"\n".001","FALSE","70,000"\n',
        '"0,5","\u22121 234,25",3\n"0,001",0,70\u00a0000\n',
        "time,x0_0,x0_1,x0_2,note\n10:00,0.5,-1234.25,3,a\n10:01,1e-3,0,70000,\n",
    ],
)
def test_a_table_reads_like_a_clean_one(tmp_path, text):
    assert values(copying(tmp_path, [1, 3]), table(tmp_path, text)) == np.float32(ROWS).tolist()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("version https://git-lfs.github.com/spec/v1\nsize 12\n", "Git LFS pointer"),
        ("a,b,c\n", "no numbers"),
        ("1,5,3\n4,5\n6,7,8\n", "line 2: expected 3 cells"),
        ("1,5\n4,5,6\n6,7,8\n", "line 1: expected 3 cells"),
        ("1,x,3\n4,5,6\n", "line 1, column 2: expected a number, not 'x'"),
        ("a,b,c\n\n1,,3\n", "line 3, column 2: expected a number, not an empty cell"),
        ("1,5,3\nTotal,5,3\n", "line 2, column 1"),
        ("1,5,3\n#N/A,5,3\n", "line 2, column 1: expected a number, not '#N/A'"),
        ("#DIV/0!,5,3\n1,5,3\n", "line 1, column 1"),
        ("0,5;1;2\n1.5;1;2\n", "line 2, column 1"),
        ("1,5,1e39\n", "a number that float32 can hold"),
        ("1,5\n3,4\n", "has 2 columns of values, but the model takes 3"),
        (PLAIN.encode("utf-16-le"), "line 1 is not text"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, text, cause):
    assert cause in refused(copying(tmp_path, [1, 3]), table(tmp_path, text))


@pytest.mark.parametrize(
    ("text", "option", "answers"),
    [
        ("0,1,2\n4,5,6\n", "--header", {"yes": [[4, 5, 6]], "no": [[0, 1, 2], [4, 5, 6]]}),
        ("1,500;2;3\n", "--decimal", {"point": [[1500, 2, 3]], "comma": [[1.5, 2, 3]]}),
        ("7,4,5,6\n", "--label-column", {"1": [[4, 5, 6]], "4": [[7, 4, 5]]}),
        ("a,b,4,5,6\n", "--first-column", {"3": [[4, 5, 6]]}),
    ],
)
def test_a_table_that_reads_in_two_ways_needs_an_option(tmp_path, text, option, answers):
    model, data = copying(tmp_path, [1, 3]), table(tmp_path, text)
    assert option in refused(model, data)
    assert {answer: values(model, data, option, answer) for answer in answers} == answers


def test_several_inputs_take_their_columns_by_name_or_in_turn(tmp_path):
    model = copying(tmp_path, [1, 2], [1, 1])
    assert values(model, table(tmp_path, "4,5,6\n7,8,9\n")) == [[4, 5, 6], [7, 8, 9]]
    assert values(model, table(tmp_path, "X1,x0[0],x0[1]\n4,5,6\n")) == [[5, 6, 4]]


@pytest.mark.parametrize(
    ("shape", "signature", "stored"),
    [([1, 4, 6, 1], None, (4, 6)), ([1, 24], None, (24, 1)), ([1, 1, 6], [1, -1, 6], (4, 6))],
)
def test_a_whole_table_may_be_one_sample(tmp_path, shape, signature, stored):
    (tmp_path / "tables").mkdir()
    samples = np.arange(48).reshape(2, *stored) + 7
    for name, sample in zip(["2.CSV", "10.csv"], samples, strict=True):
        np.savetxt(tmp_path / "tables" / name, sample, delimiter=",")
    model = copying(tmp_path, shape, shapeSignature=signature)
    assert values(model, tmp_path / "tables") == samples.reshape(2, -1).tolist()


def test_integers_stay_exact_and_levels_are_not_guessed_at(tmp_path):
    model = copying(tmp_path, [1, 2], dtype=np.int32)
    assert values(model, table(tmp_path, "2147483647,-5\n")) == [[2**31 - 1, -5]]
    assert "line 2, column 1" in refused(model, table(tmp_path, "4,5\n2147483648,5\n"))
    model = copying(tmp_path, [1, 2], dtype=np.int8, quantization=quantization(0.5, -3))
    assert values(model, table(tmp_path, "1.1,4\n")) == [[1, 4]]
    data = table(tmp_path, "100,4\n")
    assert "--data-type float32 or int8" in refused(model, data)
    assert values(model, data, "--data-type", "int8") == [[100, 4]]
    assert values(model, data, "--data-type", "float32") == [[65, 4]]


def test_a_label_column_gives_what_the_labels_array_does(tmp_path):
    with np.load(EXAMPLE_DATA) as data:
        labels = data["labels"]
        (pixels,) = (data[name].reshape(len(labels), -1) for name in data if name != "labels")
    names = ",".join(["Label", *(f"pixel{i}" for i in range(pixels.shape[1]))])
    rows = np.column_stack([labels, pixels])
    np.savetxt(tmp_path / "digits.csv", rows, delimiter=",", header=names, comments="")
    ours, theirs = (
        cli_json("compare", EXAMPLE, EXAMPLE, "--data", data)["top1"]
        for data in (tmp_path / "digits.csv", EXAMPLE_DATA)
    )
    assert ours == theirs > 0.5


def test_a_raw_file_is_one_sample_of_the_inputs_type_or_needs_its_type(tmp_path):
    model, data = copying(tmp_path, [1, 4, 6, 3]), tmp_path / "data.BIN"
    flat = VALUES.reshape(5, -1).tolist()
    VALUES[0].astype(np.float32).tofile(data)
    assert values(model, data) == flat[:1]
    VALUES.astype(np.float32).tofile(data)
    assert "--data-type float32 or float16" in refused(model, data)
    assert values(model, data, "--data-type", "float32") == flat
    VALUES.transpose(0, 3, 1, 2).astype(np.uint8).tofile(tmp_path / "batch")
    assert values(model, tmp_path / "batch", "--data-type", "uint8", "--layout", "nchw") == flat
    data.write_bytes(bytes(100))
    assert "no whole number of samples" in refused(model, data)


def test_a_raw_file_gives_an_open_axis_its_length(tmp_path):
    np.arange(12, dtype=np.int16).tofile(tmp_path / "data.raw")
    model = copying(tmp_path, [1, 1, 3], shapeSignature=[-1, -1, 3])
    assert run(model, tmp_path / "data.raw", "--data-type", "int16")["y0"].shape == (1, 1, 4, 3)


def test_a_table_is_never_replaced(tmp_path):
    (tmp_path / "tables").mkdir()
    data = table(tmp_path / "tables", PLAIN)
    assert "input" in refusal("run", copying(tmp_path, [1, 3]), "--data", data.parent, "-o", data)
    assert data.read_text() == PLAIN
