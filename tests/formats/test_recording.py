"""Tables as people save them give the clean table's numbers, or a message that names the fix."""

import math

import numpy as np
import pandas
import pytest
from rigs import ROOT

from jaxsim import SceneError
from jaxsim._data import Recording, read_table, text

MEASURED = ROOT.parent / "shared" / "samples" / "measured"
T, X, Y = [0, 0.04, 0.08], [0.079, 1.165, 12.5], [-0.346, -0.21, 0.0222]
CLEAN = "t,x,y\n0,0.079,-0.346\n0.04,1.165,-0.21\n0.08,12.5,0.0222\n"
ROWS = CLEAN.partition("\n")[2]


def french(table, separator=";"):
    return table.replace(",", separator).replace(".", ",")


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "données (copy 2).CSV"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def assert_is_clean(recording):
    found = [recording.t, recording["x"], recording["y"]]
    np.testing.assert_allclose(found, [T, X, Y], rtol=1e-15)  # A unit's factor rounds once.


FORMS = {
    "clean": CLEAN,
    "Excel's UTF-8": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "csv.writer on Windows": CLEAN.replace("\n", "\r\r\n"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": french(CLEAN),
    "decimal commas and tabs": french(CLEAN, "\t"),
    "decimal commas and spaces": french(CLEAN, " "),
    "quoted decimal commas": 't,x,y\n0,"0,079","-0,346"\n"0,04","1,165","-0,21"\n'
    '"0,08","12,5","0,0222"',
    "sep line": "sep=|\n" + CLEAN.replace(",", "|"),
    "padding": CLEAN.replace(",", " ,  "),
    "aligned": "  t (s)   x (m)   y (m)\n" + ROWS.replace(",", "   "),
    "savetxt": "# run 3, 25 Hz\n# t x y\n" + ROWS.replace(",", " ") + "# end\n",
    "gnuplot": "#t x y\n" + ROWS.replace(",", " "),
    "MATLAB": "% t x y\n" + ROWS.replace(",", " "),
    "numbered rows": "#,t,x,y\n" + "".join(f"{i},{row}\n" for i, row in enumerate(ROWS.split())),
    "capitals": "TIME (S),X (M),Y (M)\n" + ROWS,
    "blank rows": "\n\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "a margin": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "a title": 'Throw 3; a 5" ball, 2 m up\n\n' + CLEAN,
    "details": "Rate,25\nTime,12:30,today\nBy,Zoé,lab\n" + CLEAN,
    "a row of units": "t,x,y\n[s],[m],[m]\n" + ROWS,
    "dashes for units": "t,x,y\n-,-,-\n" + ROWS,
    "a dash below a unit": "t (ms),x (m),y\n-,m,-\n"
    + ROWS.replace("\n0.04,", "\n40,").replace("\n0.08,", "\n80,"),
    "line breaks in names": '"Time\n(s)","x\r\n(m)",y\n' + ROWS,
    "line breaks in a note": "t,x,y,note\n" + ROWS.replace("\n", ',"A 5"" ball\n\nup, 2 m"\n', 1),
    "a code fence": f"```csv\n{CLEAN}```\n",
    "units and descriptions": french("t,x,y\ns,m,m\nTime,Across,Up\n" + ROWS, "\t"),
    "long and short names": "Time,Across,Up\nt,x,y\ns,m,m\n" + ROWS,
    "a title, names and units": french("Pointages \nt,x,y\n(s),(m),(m)\n" + ROWS),
    "notes": 't,note,x,y\n0,"up, up; 2",0.079,-0.346\n0.04,,1.165,-0.21\n0.08,é,12.5,0.0222',
    "typographic signs": "t（s）,x,y\n" + ROWS.replace("-", "−"),
    "other units": "Time (ms),x / cm,y [mm]\n0,7.9,-346\n40,116.5,-210\n80,1250,22.2",
    "thousands": "t;x (mm);y\n0;79;-0,346\n0,04;1.165,0;-0,21\n0,08;12\u202f500;0,0222",
    "Tracker": "mass_A\nt\tx\ty\tv_{x}\tv_{y}\ta_{x}\ta_{y}\n0,000E0\t7,900E-2\t-3,460E-1\t\t\t\t\n"
    "4,000E-2\t1,165E0\t-2,100E-1\t1,5E2\t4,6E0\t6E3\t6E1\n8,000E-2\t1,250E1\t2,220E-2\n",
    "phyphox": '"Time (s)","x (m)","y (m)"\n0.0E0,7.9E-2,-3.46E-1\n4.0E-2,1.165E0,-2.1E-1\n'
    "8.0E-2,1.25E1,2.22E-2\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_table_gives_the_clean_numbers(saved, form):
    assert_is_clean(Recording(saved(FORMS[form])))


@pytest.mark.parametrize(
    "table",
    [
        {"t": T, "x": np.array(X), "y": pandas.Series(Y, index=[7, 8, 9])},
        {"Time (ms)": [0, 40, 80], "X": ["0,079", "1,165", "12,5"], "y": Y},
        pandas.DataFrame({"x": X, "y": Y, "note": ["a", None, "c"]}, pandas.Index(T, name="t")),
        pandas.DataFrame({"t": pandas.to_timedelta([0, 40, 80], "ms"), "x": X, "y": Y}),
        pandas.DataFrame({("t", "(s)"): T, ("x", "(m)"): X, ("y", "(m)"): Y}).convert_dtypes(),
        pandas.DataFrame({"t": ["(ms)", 0, 40, 80], "x": ["m", *X], "y": [np.nan, *Y]}),
        np.rec.fromarrays([T, X, Y], names="t,x,y"),
    ],
)
def test_a_table_in_memory_gives_the_clean_numbers(table):
    assert_is_clean(Recording(table))


@pytest.mark.parametrize(
    ("content", "cause", "options"),
    [
        (("Zoé\n" + CLEAN).encode("cp1252"), "line 1.*not utf-8", {"encoding": "cp1252"}),
        (CLEAN.encode("utf-16"), "not utf-8", {"encoding": "utf-16"}),
        (CLEAN.encode("utf-16-le"), "zero bytes", {"encoding": "utf-16-le"}),
        ("Temps,x,y\n" + ROWS, "no column named 'time'", {"time": "temps"}),
        (CLEAN.replace(",", "|"), "no row of numbers", {"separator": "|"}),
        ("Gains,1,2,3\n" + CLEAN, "no names above", {"header": 2}),
        ("\n" * 300 + CLEAN, "first 200 lines", {"header": 301}),
        ("t (frames),x,y\n0,0.079,-0.346\n1,1.165,-0.21\n2,12.5,0.0222", "'frames' is not a",
         {"units": {"t": "0.04 s"}}),
        ("t (ms),x,y\ns,m,m\n" + ROWS, "'ms or s'", {"units": {"t": "s"}}),
        ("t,x,y\nsek,mtr,mtr\n" + ROWS, "'sek'", {"units": {"t": "s", "x": "m", "y": "m"}}),
        ("t;x (mm);y\n0;79;-0.346\n0.04;1,165;-0.21\n0.08;12,500;0.0222", "line 3.*thousands",
         {"decimal": "."}),
    ],
)  # fmt: skip
def test_a_message_names_the_option_that_settles_a_doubt(saved, content, cause, options):
    with pytest.raises(SceneError, match=cause) as caught:
        Recording(saved(content))["x"]
    assert all(f"{option}=" in str(caught.value) for option in options)
    assert_is_clean(Recording(saved(content), **options))


def test_a_mark_before_three_digits_is_not_guessed(saved):
    path = saved("mass;size\n1,250;2\n2,500;3\n")
    with pytest.raises(SceneError, match=r"line 2, column 'mass'.*decimals or thousands"):
        read_table(path).numbers("mass")
    assert read_table(path, decimal=",").numbers("mass").tolist() == [1.25, 2.5]
    assert read_table(path, decimal=".").numbers("mass").tolist() == [1250, 2500]
    # Another column shows which mark the file uses.
    assert read_table(saved("mass;size\n1,250;0,5\n")).numbers("mass").tolist() == [1.25]


def test_one_column_of_decimal_commas_needs_its_separator(saved):
    path = saved("mass\n1,5\n2,25\n")
    with pytest.raises(SceneError, match=r"line 2: found 2 cells.*separator="):
        read_table(path)
    assert read_table(path, separator="tab").numbers("mass").tolist() == [1.5, 2.25]


def test_columns_without_names_of_their_own_are_called_by_number(saved):
    two_tracks = Recording(saved("#multi:\n,mass A,mass B,\nt,x,x,\n" + ROWS))
    with pytest.raises(SceneError, match=r"2 columns are named 'x'.*'#2' or '#3'"):
        two_tracks["x"]
    assert two_tracks["#3"].tolist() == Y
    assert Recording(saved(ROWS), header=0, time="#1")["#2"].tolist() == X


def test_the_exact_letter_case_wins_and_two_clocks_are_not_guessed():
    recording = Recording({"t": T, "T": X})
    assert (recording.t.tolist(), recording["T"].tolist()) == (T, X)
    with pytest.raises(SceneError, match=r"both 't' and 'time'.*time="):
        Recording({"Time": T, "T": X})


@pytest.mark.parametrize("gap", ["", " ", "NaN", "n/a", "#N/A", "-"])
def test_a_gap_is_nan(saved, gap):
    recording = Recording(saved(CLEAN.replace("0.079", gap)))
    np.testing.assert_array_equal(recording["x"], [np.nan, *X[1:]])
    assert recording["y"].tolist() == Y


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no row of numbers"),
        ("t,x,y\n", "no row of numbers"),
        (CLEAN.replace("0.079", "about 0.079"), "line 2, column 'x': found 'about 0.079'"),
        (CLEAN.replace("1.165", "#DIV/0!"), "line 3, column 'x'"),
        ("t,x\n#DIV/0!,inf\n1,2\n", "line 2, column 't': found '#DIV/0!'"),
        (CLEAN.replace("1.165", "1e999"), "line 3, column 'x': it is infinite"),
        (CLEAN.replace("1.165", "1_165"), "line 3, column 'x'"),
        (CLEAN.replace("12.5", '"12,5"'), "line 4, column 'x'.*decimal mark is '.'"),
        (CLEAN.replace("12.5", "12,5"), "line 4: found 4 cells"),
        (CLEAN.replace(",", " ").replace("1.165", ""), "line 3: found 2 cells"),
        (CLEAN.replace("0.04", ""), "line 3, column 't': the time is missing"),
        (CLEAN.replace("0.08", "0.04"), "line 4, column 't': 0.04 s does not come after 0.04 s"),
        (CLEAN + "\nMean,4.6,-0.18\n", "line 6, column 't': found 'Mean'"),
        (CLEAN + CLEAN, "line 5, column 't': found 't'"),
        ('t,x,note\n0,1,a\n1,2,"\n2,3,"\n3,4,b', "line 3: a quotation mark"),
        ("t (m),x\n0,1\n", "'m', which does not convert to 's'"),
        ("t,x_cm\n0,1\n", "no column named 'x'"),
    ],
)
def test_a_fault_is_named_with_its_line(saved, content, message):
    with pytest.raises(SceneError, match=message):
        Recording(saved(content))["x"]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ([1, 2], {}, "Give a path, a DataFrame or a dict"),
        ({}, {}, "no rows"),
        ({"t": T, "x": X[:2]}, {}, "equally long"),
        ({"t": T, "x": np.zeros((3, 2))}, {}, r"\['x'\]: found the shape \(3, 2\)"),
        ({"t": [0, np.inf]}, {}, "row 1, column 't': it is infinite"),
        ({"t": T}, {"separator": ";"}, "are for files"),
        ({"t": T}, {"separator": ".."}, "separator: found"),
        ({"t": T}, {"decimal": "comma"}, "decimal: found"),
        ({"t": T}, {"units": {"t": "ticks"}}, "not a known unit"),
        ({"t": T}, {"units": {"x": "m"}}, "no column named 'x'"),
        ({"t": T}, {"initial": [1]}, "initial: found"),
        ({"t": T, "u": X}, {"controls": {"t": [0, 1], "motor": "u"}}, "the table's times"),
    ],
)
def test_a_bad_argument_is_refused(table, options, message):
    with pytest.raises(SceneError, match=message):
        Recording(table, **options)


@pytest.mark.parametrize(
    ("heading", "name", "unit", "size"),
    [
        ("θ (°)", "θ", "rad", math.pi / 180),
        ("spin [rpm]", "spin", "rad/s", math.pi / 30),
        ("Gyroscope x (deg/s)", "gyroscope x", "rad/s", math.pi / 180),
        ("a (cm/s^2)", "a", "m/s²", 0.01),
        ("a (m.s⁻²)", "a", "m/s²", 1),
        ("v / ms-1", "v", None, 1),
        ("v (km/h)", "v", "m/s", 1 / 3.6),
        ("torque in mN·m", "torque", "N m", 1e-3),
        ("delay (µs)", "delay", "s", 1e-6),
        ("x (in) Run #1", "x Run #1", "m", 0.0254),
        ("x(t) (ft)", "x(t)", "m", 0.3048),
        ("dx/dt", "dx/dt", "m/s", 1),
        ("x_min", "x_min", "m", 1),
        ("'-bob.position.x", "-bob.position.x", "m", 1),
    ],
)
def test_a_unit_is_converted(heading, name, unit, size):
    assert read_table({heading: [2]}).column(name, unit) == pytest.approx([2 * size], rel=1e-15)


@pytest.mark.parametrize(
    ("heading", "unit"),
    [
        ("x (px)", "m"),
        ("x/px", "m"),
        ("x (m)", "m/s"),
        ("x (m)", ""),
        ("a (g)", None),
        ("a (cm/(s s))", "m/s²"),
        ("x_cm", "m"),
        ("Time, ms", "s"),
        ("omega_deg_per_s", "rad/s"),
    ],
)
def test_a_doubtful_unit_is_never_ignored(heading, unit):
    with pytest.raises(SceneError, match="units="):
        read_table({heading: [2]}).column(heading, unit)
    (table := read_table({heading: [2]})).state_units({heading: unit or "1"})
    assert table.column(heading, unit) == [2]


def test_controls_come_from_columns_or_from_a_table_of_their_own(saved):
    table = {"t": [0, 1, 4], "Torque (mN m)": [0, np.nan, 8]}
    controls = Recording(table, controls={"motor": "torque", "brake": 0.5}).controls
    assert controls["t"].tolist() == [0, 1, 4]
    assert controls["motor"] == pytest.approx([0, 0.002, 0.008])
    assert controls["brake"] == 0.5
    controls = Recording(table, controls=saved("Time (ms);motor (°)\n0;0\n500;180,0")).controls
    assert {name: list(values) for name, values in controls.items()} == {
        "t": [0, 0.5],
        "motor": [0, math.pi],
    }


@pytest.mark.parametrize(
    ("limit", "value"),
    [("MAX_BYTES", len(CLEAN)), ("MAX_LINES", 4), ("MAX_CELLS", 9), ("MAX_LINE_LENGTH", 16)],
)
def test_a_file_is_read_up_to_each_limit(saved, monkeypatch, limit, value):
    monkeypatch.setattr(text, limit, value)
    assert_is_clean(Recording(saved(CLEAN)))
    monkeypatch.setattr(text, limit, value - 1)
    with pytest.raises(SceneError, match=" over "):
        Recording(saved(CLEAN))


@pytest.mark.skipif(not MEASURED.is_dir(), reason="the measured samples are not beside the clone")
@pytest.mark.parametrize(
    ("file", "rows", "second"),
    [
        ("data2_avimeca3.txt", 21, [0.04, 0.165, -0.21]),
        ("data_regavi.txt", 11, [0.04, -1.60556, 1.00556]),
    ],
)
def test_exports_of_school_software_are_read_untouched(file, rows, second):
    recording = Recording(MEASURED / "thrown-ball" / file)
    assert len(recording.t) == rows
    assert [recording.t[1], recording["x"][1], recording["y"][1]] == second
