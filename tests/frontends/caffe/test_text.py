import pytest
from google.protobuf import text_format

import netc
from netc.errors import refuse
from netc.frontends import model_source
from netc.frontends.caffe import parse, read_solver
from netc.ir import Source
from netc.proto.schema import NetParameter
from tests.reference import cases


def parsed(text):
    return parse(Source("net.prototxt", text if isinstance(text, bytes) else text.encode()), NetParameter)


@pytest.mark.parametrize(
    "text",
    [
        "layer: { name: 'a' }",
        'layer < name: "a" relu_param < > >',
        """name: "ab" 'cd'\n  "ef" """,
        r'name: "tab\t \"quoted\" \101 \x42 caf\303\251 café # not a comment"',
        "input_dim: [1, 0x10, 010, -3] input_dim: [] input_dim: 4",
        'layer: [{ name: "a" }, { name: "b" }]',
        "layer { loss_weight: [1.5f, .5, 5., 1e-3, -2E+2, 3, -inf] }",
        "layer { propagate_down: [t, f, True, false, 1, 0] }",
        "layer { phase: 1; pooling_param { pool: AVE, stride: 2; }, }",
        "#first\nlayer#second\n{name:#third\n'a'}#last",
    ],
)
def test_every_spelling_gives_what_protobuf_reads(text):
    assert parsed(text)[0] == text_format.Parse(text, NetParameter())


@pytest.mark.parametrize("folder", cases("zoo/caffe"))
def test_published_nets_give_what_protobuf_reads(folder):
    for path in folder.glob("*/*.prototxt"):
        expected = text_format.Parse(path.read_bytes(), NetParameter())
        assert parse(model_source(path), NetParameter)[0] == expected, path


CLEAN = b'# A comment\nname: "net"\n\nlayer {\n  name: "a"\n  loss_weight: 2 # why\n}\n'


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + CLEAN,
        CLEAN.replace(b"\n", b"\r\n"),
        CLEAN.replace(b"\n", b"\r"),
        CLEAN.replace(b"comment", b"caf\xe9 \x85 \x0c"),
        CLEAN.replace(b"  ", "\t\N{NO-BREAK SPACE}".encode()),
        CLEAN.rstrip(),
    ],
    ids=["byte-order mark", "CRLF", "CR", "Latin-1", "odd spaces", "no last newline"],
)
def test_a_file_as_editors_save_it_reads_like_the_clean_one(saved):
    net, origin = parsed(saved)

    assert net == text_format.Parse(CLEAN, NetParameter())
    assert origin.parts["layer"][0].of("loss_weight").line == 6


@pytest.mark.filterwarnings("error")
def test_a_backslash_that_starts_no_escape_stays():
    assert parsed(r'name: "D:\data\\mean\777\é"')[0].name == r"D:\data\mean\777\é"


def test_each_field_and_each_entry_has_its_place():
    text = 'layer { }\nlayer {\n bottom: "a"\n  bottom: "b"\n param { }\n param { lr_mult: 2 }\n}'

    origin = parsed(text)[1].parts["layer"][1]

    paths = "bottom", "bottom.1", "param.1.lr_mult", "param.0.lr_mult", "top"
    assert [str(origin.of(path)).removeprefix("net.prototxt:") for path in paths] == [
        "3:2",
        "4:3",
        "6:10",
        "5:2",
        "2:1",
    ]


def test_fields_that_the_schema_lacks_are_kept_as_text():
    origin = parsed('layer { my_param { size: [1, 2] inner { word: "a b" } } }')[1].parts["layer"][0]

    assert origin.extra == {"my_param.size": ["1", "2"], "my_param.inner.word": ["a b"]}
    assert list(origin.unknown) == ["my_param"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('\nlayer {\n name: "a"', ":2:1: error: this block is never closed"),
        ("layer { }\n}", ":2:1: error: expected the name of a field, but found '}'"),
        ('name: "a\n"', ":1:7: error: this string is never closed"),
        ("name: “a”", "expected a string in quotes for name"),
        ("layer { type: ReLU }", "expected a string in quotes for type"),
        ('layers { type: "ReLU" }', "expected a value without quotes for type"),
        ('name "a"', 'expected ":" or "{" after name'),
        ('name = "a"', 'expected ":" or "{" after name'),
        ('name: "a"\nname: "b"', "(?s):2:1: error: name is given twice.*line 1"),
        ("layer { pooling_param { pool: ave } }", 'Did you mean "AVE"'),
        ("layer { phase: 7 }", "Choose from TRAIN, TEST"),
        ("layer { pooling_param { stride: -1 } }", "(?s)stride cannot be -1.*from 0"),
        ("layer { pooling_param { stride: 1.5 } }", "stride cannot be 1.5"),
        ("layer { loss_weight: 0,5 }", "expected the name of a field, but found '5'"),
        ("layer { clip_param { min: 0 } }", "this block needs max"),
        ("input_dim: [1 2]", 'expected "," or "]"'),
        (b'name: "caf\xe9"', "is not UTF-8"),
        (r'name: "C:\xyz"', "bad escape"),
        (f'name: "{"a" * 1001}"', "longer than netc's limit of 1000"),
        ("a {" * 100_000, "nested deeper than netc's limit of 32"),
    ],
    ids=lambda text: text[:30],
)
def test_a_fault_in_the_text_is_named_and_placed(text, message):
    with pytest.raises(netc.Error, match=message):
        refuse(fault for layer in parsed(text)[1].parts["layer"] for fault in layer.faults)


def test_a_solvers_old_type_becomes_the_new_one():
    solver, origin = read_solver(b"base_lr: 0.1\nsolver_type: ADADELTA")

    assert (solver.type, solver.HasField("solver_type"), origin.of("base_lr").line) == ("AdaDelta", False, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b'type: "SGD" solver_type: SGD', "both type and solver_type"),
        (b"max_iters: 3", 'Did you mean "max_iter"'),
        (b'layer { name: "a" }', "This looks like a net"),
    ],
)
def test_a_fault_in_a_solver_is_named(text, message):
    with pytest.raises(netc.Error, match=message):
        read_solver(text)
