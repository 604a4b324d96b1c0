"""Many files as one input."""

import datetime
import gzip
import json
import os
import pickle
import sys
import threading
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import f3nb as f3
from f3nb.batch.inputs import open_input
from f3nb.data import open_dataset, read
from f3nb.data.context import NO_OPTIONS
from f3nb.data.values import MAX_TIME
from f3nb.errors import DataError
from tests.data.helpers import listed, ns
from tests.data.reading import column, table, write

pytest_plugins = ["tests.s3"]


class TestFinding:
    @pytest.fixture
    def log(self, tmp_path):
        for number, name in enumerate(["a/1.csv", "a/2.csv", "a/deep/3.csv", "b/1.csv", "a/_tmp/4.csv", "a/.5.csv"]):
            write(tmp_path / name, f"n\n{number}\n")
        (tmp_path / "a/_SUCCESS").touch()
        return tmp_path

    @pytest.mark.parametrize(
        ("pattern", "expected"),
        [
            ("a", [0, 1, 2]),
            ("a/*.csv", [0, 1]),
            ("a/*", [0, 1, 2]),
            ("?/1.csv", [0, 3]),
            ("a/[2-9].csv", [1]),
            ("**/*.csv", [0, 1, 2, 3]),
            ("**/*", [0, 1, 2, 3]),
            ("a/**", [0, 1, 2]),
            ("a/_t*", [4]),
            ("b/../a/*.csv", [0, 1]),
        ],
    )
    def test_patterns(self, log, pattern, expected):
        assert column(log / pattern, "n", "int") == expected

    def test_a_list_keeps_its_order_and_reads_a_file_once(self, log, monkeypatch):
        monkeypatch.chdir(log)
        assert column(("b", log / "a/2.csv", "a/*.csv"), "n", "int") == [3, 1, 0]

    def test_a_real_name_wins_over_its_wildcards(self, tmp_path):
        for number, name in enumerate(["log[1].csv", "log1.csv", "run[1]/a.csv", "run1/a.csv"]):
            write(tmp_path / name, f"n\n{number}\n")
        assert column(tmp_path / "log[1].csv", "n", "int") == [0]
        assert column(tmp_path / "run[1]/*.csv", "n", "int") == [2]

    def test_parquet_leaves_out_the_other_files_of_its_folder(self, log):
        write(log / "a/part", n=[7])
        assert column(log / "a", "n", "int") == [7]
        assert column([log / "a", log / "b"], "n", "int") == [7, 3]

    def test_patterns_and_lists_keep_the_partitions_that_they_name(self, tmp_path):
        paths = [write(tmp_path / f"day={day}/shop=7/part.parquet", n=[day]) for day in (1, 2)]
        assert table(paths) == table(tmp_path / "*/*/*.parquet") == {"n": [1, 2], "day": [1, 2], "shop": [7, 7]}
        assert table(paths[:1]) == table(tmp_path / "day=1/*") == {"n": [1], "day": [1], "shop": [7]}
        assert table(paths[0]) == {"n": [1]}

    def test_what_is_missing_is_named(self, log):
        with pytest.raises(DataError, match=r"No file matches the pattern '.*a/\*\.tsv'"):
            read(log / "a/*.tsv")
        with pytest.raises(DataError, match="No file matches"):
            read(log / "c/*.csv")
        with pytest.raises(DataError, match=r"a/3\.csv' does not exist"):
            read([log / "b", log / "a/3.csv"])

    def test_a_link_to_a_folder_above_repeats_nothing(self, log):
        (log / "b/up").symlink_to(log)
        assert column(log / "b", "n", "int") == column(log / "b/**/*.csv", "n", "int") == [3]

    @pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse such names.")
    def test_a_name_that_is_not_utf8(self, tmp_path):
        path = write(tmp_path / os.fsdecode(b"caf\xe9/caf\xe9.csv"), "n\n1\n")
        assert column(path, "n", "int") == column(path.parent, "n", "int") == [1]

    @pytest.mark.timeout(60)
    def test_a_pipe_is_read_once(self, tmp_path):
        os.mkfifo(pipe := tmp_path / "pipe")
        threading.Thread(target=pipe.write_text, args=["n\n1\n"], daemon=True).start()
        assert listed(read(pipe)["n"]) == [1]

    @pytest.mark.slow
    def test_on_s3(self, log, s3):
        write(log / "c/day=1.10/a b.parquet", n=[1, 2, 3])
        write(log / "c/day=1.1/part", N=[4])
        write(log / "d/1.csv.gz", gzip.compress(b"n\n5\n"))
        s3.upload(log, "log")
        for path in ("a", "a/*.csv", "?/[1].csv", "c", "c/*/*.parquet", "c/day=1.10/a b.parquet", "d"):
            assert table(s3.url(f"log/{path}")) == table(log / path)
        assert column([s3.url("log/b/"), log / "d"], "n", "int") == [3, 5]
        with pytest.raises(DataError, match=r"does not exist\. Did you mean '1\.csv'") as caught:
            read(s3.url("log/b/1.cvs").replace("//", "//f3nb-tests:open-sesame@"))
        assert "sesame" not in str(caught.value)
        with pytest.raises(DataError, match="no bucket 'mistyped'"):
            read("s3://mistyped/*.csv")


class TestText:
    def test_files_may_differ_in_header_separator_and_format(self, tmp_path):
        write(tmp_path / "day=1/a.csv", "id,price\n1,1.5\n")
        write(tmp_path / "day=1/b.csv", "")
        write(tmp_path / "day=2/a.csv.gz", gzip.compress(b"Price;ID;note\n2,5;2;new\n"))
        write(tmp_path / "day=3/a.jsonl", '{"id": 3, "price": 3}\n')
        write(tmp_path / "README.txt", "Prices by day")
        expected = {"id": [1, 2, 3], "price": [1.5, 2.5, 3], "note": [None, "new", None], "day": [1, 2, 3]}
        assert table(tmp_path) == expected

    def test_one_file_settles_how_another_is_read(self, tmp_path):
        write(tmp_path / "1.csv", 'day,zip,amount\n03/04/2026,12345,"1,234"\n')
        write(tmp_path / "2.csv", 'day,zip,amount\n14/04/2026,01234,"1,234.5"\n')
        rows = table(tmp_path)
        assert (rows["day"][0].month, rows["zip"], rows["amount"]) == (4, ["12345", "01234"], [1234, 1234.5])

    @pytest.mark.parametrize(
        ("first", "second"),
        [
            ('x,y\n"1,5",1\n', "x,y\n7,1\n1.234,1\n"),
            ("x;y\n1,5;1\n", "x;y\n7;1\n1.234;0.5\n"),
            ("x;y\n1.5;1\n", "x;y\n7;1\n1.234;0,5\n"),
            ("x\ty\n\t0,5\n", "x\ty\n7\t1\n1.234\t1\n"),
        ],
    )
    def test_but_changes_no_number_that_the_other_settles_itself(self, tmp_path, first, second):
        write(tmp_path / "1.csv", first)
        assert len(read(write(tmp_path / "2.csv", second))) == 2
        with pytest.raises(DataError, match=r"'1\.234' in line 3 of '2\.csv', but other files have the decimal mark"):
            open_dataset(tmp_path).column("x", "float")

    def test_an_error_names_its_file_and_line(self, tmp_path):
        write(tmp_path / "1.jsonl", '{"n": 1}\n')
        write(tmp_path / "2.jsonl", '\n{"n": "many"}\n')
        with pytest.raises(DataError, match=r"'many' in line 2 of '2\.jsonl'"):
            column(tmp_path, "n", "int")

    @pytest.mark.parametrize(
        ("name", "content", "message"),
        [("2.csv", "cy,Oslo\ndi,Bern\n", "Give every file a header"), ("2.xlsx", b"PK\x03\x04", "Excel")],
    )
    def test_a_file_that_does_not_fit_is_refused(self, tmp_path, name, content, message):
        write(tmp_path / "1.csv", "who,where\nal,Rome\n")
        write(tmp_path / name, content)
        with pytest.raises(DataError, match=f"'{name}' in the folder .* {message}"):
            read(tmp_path)


class TestNames:
    def test_case_and_spaces_make_no_new_column(self, tmp_path):
        write(tmp_path / "Day=1/a.parquet", price=[1])
        write(tmp_path / "day=2/a.parquet", **{"PRICE ": [2]})
        write(tmp_path / "z.parquet", Price=[3], DAY=[3])
        assert table(tmp_path) == {"price": [1, 2, 3], "DAY": [1, 2, 3]}
        assert column(tmp_path, "Price", "int") == column(tmp_path, "day", "int") == [1, 2, 3]

    def test_unless_one_file_has_both(self, tmp_path):
        write(tmp_path / "1.parquet", id=[1], ID=[2])
        write(tmp_path / "2.parquet", ID=[3])
        assert table(tmp_path) == {"id": [1, None], "ID": [2, 3]}
        write(tmp_path / "3.parquet", Id=[4])
        with pytest.raises(DataError, match=r"'Id' in '3\.parquet' .* either of \['ID', 'id'\]"):
            read(tmp_path)

    @pytest.mark.parametrize("texts", [("1.1", "1.10"), ("01", "1"), ("1", "1.0"), ("1000", "1e3"), ("True", "true")])
    def test_partitions_that_only_look_like_one_value(self, tmp_path, texts):
        for text in texts:
            write(tmp_path / f"v={text}/a.parquet", n=[0])
        assert open_dataset(tmp_path).type_of("v") == "str"
        assert table(tmp_path)["v"] == column(tmp_path, "v", "str") == list(texts)

    @pytest.mark.parametrize(
        ("texts", "type_"), [(("1.1", "1.10"), "float"), (("1", "1.0"), "int"), (("2.5", "2.50"), "number")]
    )
    def test_nor_are_they_one_for_a_feature_that_was_typed_before_the_second(self, tmp_path, texts, type_):
        for text in (texts[0], f"0{texts[0]}"):
            write(tmp_path / f"v={text}/a.parquet", n=[0])
        assert column(tmp_path, "v", type_) == [float(texts[0])] * 2
        write(tmp_path / f"v={texts[1]}/a.parquet", n=[0])
        with pytest.raises(DataError, match=r"one number.*types=\{'v': str\}"):
            open_dataset(tmp_path).column("v", type_)
        with pytest.raises(DataError, match="one number"):
            open_input(tmp_path, "the data", NO_OPTIONS).pieces([("V", type_)], 16)

    def test_partitions_of_long_ids_and_nulls_stay_numbers(self, tmp_path):
        for text in (2**60 + 1, 2**60 + 2, "NA", "__HIVE_DEFAULT_PARTITION__"):
            write(tmp_path / f"v={text}/a.parquet", n=[0])
        assert column(tmp_path, "v", "number") == [2**60 + 1, 2**60 + 2, None, None]
        assert column(tmp_path, "v", "float") == [2**60, 2**60, None, None]

    def test_an_id_in_a_range_index(self, tmp_path):
        pd.DataFrame({"x": range(3)}, index=pd.RangeIndex(10, 4, -2, name="k")).to_parquet(tmp_path / "1.parquet")
        pd.DataFrame({"x": range(3)}, index=pd.Index([1, 2, 9], name="k")).to_parquet(tmp_path / "2.parquet")
        assert table(tmp_path)["k"] == column(tmp_path, "k", "int") == [10, 8, 6, 1, 2, 9]

    def test_a_range_index_that_no_longer_fits_is_no_column(self, tmp_path):
        rows = pa.table(pd.DataFrame({"x": range(3)}, index=pd.RangeIndex(3, name="k")))
        pq.write_table(rows.slice(1), tmp_path / "cut.parquet")
        assert table(tmp_path) == {"x": [1, 2]}
        pq.write_table(rows, tmp_path / "whole.parquet")
        assert table(tmp_path) == {"x": [1, 2, 0, 1, 2]}


class TestTypes:
    def test_categories_that_differ(self, tmp_path):
        names = [[f"{part}{number}" for number in range(100)] for part in "ab"]
        for part, values in enumerate(names):
            pd.DataFrame({"k": pd.Categorical(values)}).to_parquet(tmp_path / f"{part}.parquet")
        assert table(tmp_path)["k"] == listed(read(tmp_path)["k"]) == names[0] + names[1]

    @pytest.mark.parametrize("first", [pa.array([Decimal("0.35")]), pa.array([0.35], pa.float32())])
    def test_a_number_is_the_same_beside_a_double(self, tmp_path, first):
        write(tmp_path / "1.parquet", ts=[pd.Timestamp("2026-01-01", tz="UTC")], x=first)
        write(tmp_path / "2.parquet", ts=[pd.Timestamp("2026-01-01", tz="UTC")], x=[0.35])
        assert table(tmp_path)["x"] == [0.35, 0.35]
        log = f3.events("log", tmp_path, time="ts")
        plan = f3.link([f3.compile("equal", log.by().where(log.x == 0.35).window().count())])
        assert f3.Runtime(plan, {"log": tmp_path}).backfill([{"ts": "2026-01-02"}])["equal"].tolist() == [2]

    def test_structs_and_lists_that_grew(self, tmp_path):
        write(tmp_path / "1.parquet", order=[{"n": 1}], tags=pa.array([[1]], pa.list_(pa.int8())))
        write(tmp_path / "2.parquet", order=[{"n": 2, "tip": 0.5}], tags=[[300]])
        assert table(tmp_path) == {"order": [{"n": 1, "tip": None}, {"n": 2, "tip": 0.5}], "tags": [[1], [300]]}

    def test_richer_types_keep_their_meaning(self, tmp_path):
        for number in (1, 2):
            columns = {
                "month": pd.period_range(f"2026-0{number}", periods=1, freq="M"),
                "wait": pd.to_timedelta([number], unit="s").as_unit(["s", "ns"][number - 1]),
                "band": pd.interval_range(number - 1, number),
            }
            pd.DataFrame(columns).to_feather(tmp_path / f"{number}.feather")
            rows = pa.table(pd.DataFrame(columns))
            ids = pa.array([uuid.UUID(int=number).bytes], pa.binary(16)).cast(pa.uuid())
            pq.write_table(rows.append_column("id", ids), tmp_path / f"{number}.parquet")
        write(tmp_path / "3.parquet", month=[datetime.datetime(2026, 3, 1)], wait=[3])
        assert column(tmp_path / "*.feather", "band", "str") == ["(0, 1]", "(1, 2]"]
        assert column(tmp_path, "wait", "float") == [1, 2, 3]
        assert column(tmp_path, "id", "str") == [str(uuid.UUID(int=1)), str(uuid.UUID(int=2)), None]
        assert column(tmp_path, "month", "datetime") == [ns(f"2026-0{number}-01") for number in (1, 2, 3)]
        assert list(read(tmp_path)["month"].dt.month) == [1, 2, 3]
        assert list(map(str, read(tmp_path / "*.feather")["month"].dt.end_time.dt.day)) == ["31", "28"]
        assert len(table(tmp_path / "[12].parquet")["id"]) == len(read(tmp_path / "*.feather")) == 2

    def test_far_times_beside_a_file_in_nanoseconds(self, tmp_path):
        write(tmp_path / "1.parquet", until=[datetime.datetime(9999, 12, 31)])
        write(tmp_path / "2.parquet", until=pa.array([0], pa.timestamp("ns")))
        assert column(tmp_path, "until", "datetime") == [MAX_TIME, 0]
        assert list(read(tmp_path)["until"].dt.year) == [9999, 1970]


class TestFields:
    @pytest.mark.parametrize("suffix", ["parquet", "jsonl"])
    def test_a_field_that_some_files_lack_is_null_there(self, tmp_path, suffix):
        for number, row in enumerate([{"n": 0, "order": {"id": 1}}, {"n": 1}, {"n": 2, "Order": {"tip": {"eur": 2}}}]):
            content = json.dumps(row) if suffix == "jsonl" else None
            write(tmp_path / f"{number}.{suffix}", content, **{name: [value] for name, value in row.items()})
        assert column(tmp_path, "order.id", "int") == [1, None, None]
        assert column(tmp_path, "order.tip.eur", "int") == [None, None, 2]
        for name in ("order.tip.euro", "n.id"):
            with pytest.raises(DataError, match=f"no column '{name}'"):
                open_dataset(tmp_path).column(name, "int")
            with pytest.raises(DataError, match=f"no column '{name}'"):
                open_input(tmp_path, "the data", NO_OPTIONS).pieces([(name, "int")], 16)

    @pytest.mark.parametrize("suffix", ["parquet", "jsonl"])
    def test_the_case_of_a_field_makes_no_new_one(self, tmp_path, suffix):
        for number, order in enumerate([{"shop": {"id": 1}}, {"Shop": {"ID": 2}}, None, {"shop": {"Id": 3}}]):
            content = json.dumps({"order": order}) if suffix == "jsonl" else None
            write(tmp_path / f"{number}.{suffix}", content, order=[order])
        assert column(tmp_path, "order.shop.id", "int") == column(read(tmp_path), "order.shop.id", "int")
        assert table(tmp_path)["order"] == [n and {"shop": {"id": n}} for n in (1, 2, None, 3)]
        assert column(tmp_path, "order.shop.id", "int") == [1, 2, None, 3]

    @pytest.mark.parametrize("suffix", ["parquet", "jsonl"])
    def test_a_field_of_one_file_may_be_a_column_of_another(self, tmp_path, suffix):
        for number, row in enumerate([{"order": {"total": 1}}, {}, {"order.total": 2}, {"order": {"tip": 3}}]):
            content = json.dumps({"n": 0, **row}) if suffix == "jsonl" else None
            write(tmp_path / f"{number}.{suffix}", content, n=[0], **{name: [value] for name, value in row.items()})
        assert column(tmp_path, "order.total", "int") == listed(read(tmp_path)["order.total"]) == [1, None, 2, None]

    def test_a_key_that_no_map_has_is_an_error(self, tmp_path):
        counts = pa.map_(pa.string(), pa.int64())
        write(tmp_path / "0.parquet", tags=[None], order=[None])
        for number, pairs in enumerate([None, [("a", 1)], [("b", 2)]], 1):
            tags = pa.array([pairs], counts)
            write(tmp_path / f"{number}.parquet", tags=tags, order=pa.StructArray.from_arrays([tags], ["tags"]))
        assert column(tmp_path, "tags.b", "int") == column(tmp_path, "order.tags.b", "int") == [None, None, None, 2]
        assert column(tmp_path / "1.parquet", "tags.c", "int") == [None]
        for name in ("tags.c", "order.tags.c", "order.tag"):
            with pytest.raises(DataError, match=f"no column '{name}'"):
                open_dataset(tmp_path).column(name, "int")
            with pytest.raises(DataError, match=f"no column '{name}'"):
                open_input(tmp_path, "the data", NO_OPTIONS).pieces([(name, "int")], 16)

    def test_fields_that_differ_in_case_or_are_none(self, tmp_path):
        write(tmp_path / "1.parquet", order=[{"total": 1}])
        write(tmp_path / "2.parquet", order=[{"Total": 2.5}])
        assert column(tmp_path, "order.total", "float") == [1, 2.5]
        assert pickle.loads(pickle.dumps(open_dataset(tmp_path))).array("order.total").to_pylist() == [1, 2.5]
        write(tmp_path / "3.parquet", order=["none"])
        with pytest.raises(DataError, match=r"'none' in row 0 of '3\.parquet', but fields in other files"):
            open_dataset(tmp_path).column("order.total", "float")


class TestInt96:
    @staticmethod
    def write(path, texts, unit):
        times = pa.array(np.array(texts, f"datetime64[{unit}]"))
        rows = pa.table({"ts": times, "order": pa.StructArray.from_arrays([times], ["at"])})
        pq.write_table(rows, path, use_deprecated_int96_timestamps=True, store_schema=False)
        return path

    def test_they_are_instants_with_nanoseconds(self, tmp_path):
        texts = ["2026-03-04T10:15", "NaT", "1969-12-31T23:59:59.999999999", "2026-03-04T10:15:00.123456789"]
        path = self.write(tmp_path / "a.parquet", texts, "ns")
        expected = [None if text == "NaT" else ns(text) for text in texts]
        assert column(path, "ts", "datetime", timezone="Asia/Tokyo") == expected
        rows = table(path, timezone="Asia/Tokyo")
        assert rows["ts"][3].value == rows["order"][3]["at"].value == expected[3]

    def test_far_years_do_not_wrap(self, tmp_path):
        self.write(tmp_path / "a.parquet", ["9999-12-31", "0001-01-01", "2500-01-01", "1950-01-01T12"], "us")
        assert [time.year for time in table(tmp_path)["ts"]] == [9999, 1, 2500, 1950]

    def test_far_years_beside_nanoseconds_are_the_ends_of_time(self, tmp_path):
        path = tmp_path / "a.parquet"
        times = pa.array([1, 2], pa.timestamp("ns"))
        options = {"use_dictionary": False, "compression": "none", "use_deprecated_int96_timestamps": True}
        pq.write_table(pa.table({"ts": times}), path, **options)
        second, last_day = (2).to_bytes(8, "little"), (5_373_484).to_bytes(4, "little")
        path.write_bytes(path.read_bytes().replace(second + (2_440_588).to_bytes(4, "little"), second + last_day))
        assert open_dataset(path).array("ts").cast(pa.int64()).to_pylist() == [1, MAX_TIME]

    def test_beside_a_file_of_local_times(self, tmp_path):
        self.write(tmp_path / "a.parquet", ["2026-03-04T09:00"], "us")
        write(tmp_path / "b.parquet", ts=[datetime.datetime(2026, 3, 4, 9)])
        assert column(tmp_path, "ts", "datetime", timezone="Asia/Tokyo") == [ns("2026-03-04T09:00"), ns("2026-03-04")]
        assert [time.hour for time in table(tmp_path, timezone="Asia/Tokyo")["ts"]] == [9, 0]
