import pytest
import xlsxwriter

from vpdm_pipeline.errors import VpdmError
from vpdm_pipeline.lexicon.word_lists import read_word_lists

COUNTS = {"the": 12000, "null": 1500, "true": 7}


def read(folder, text, name="list.txt", encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    (word_list,) = read_word_lists([folder / name])
    return word_list


@pytest.mark.parametrize(
    "text",
    [
        "the 12000\nnull 1500\ntrue 7\n",
        "  12000 the\n   1500 null\n      7 true\n",
        "the 12,000\nnull 1,500\ntrue 7\n",
        "Wort;Anzahl\r\nThe;12.000\r\n\r\nNULL;1.500\r\nTRUE;7\r\n",
        'My list,\nword,count\nthe,"12,000"\nnull,1500.0\ntrue,7\nTotal,13507\n',
        "# counts\n1\tthe\t1.2E+04\n2\tnull\t1 500\n3\ttrue\t7\n",
        "count,remark,Word\n12000,,the\n1500,rare,null\n7,,true\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_plain_list_however_it_is_written(tmp_path, text, encoding):
    word_list = read(tmp_path, text, encoding=encoding)
    assert (word_list.counts, word_list.unit, word_list.corpus) == (COUNTS, "word forms", "list.txt")


def test_phrases_numbers_and_rates(tmp_path):
    assert read(tmp_path, "10 3,5\ngive up 1,25\nthe 7\nof 6\n").counts == {
        "10": 3.5,
        "give up": 1.25,
        "the": 7,
        "of": 6,
    }


@pytest.mark.parametrize(
    ("corpus", "text"),
    [
        ("BNC", "1 12000 the det\n2 1000 null a\n3 500 null n\n4 7 true a\n"),
        ("COCA", "1\tthe\ta\t12000\t1.5\n2\tnull\tj\t1500\t1.2\n3\ttrue\tj\t7\t0.1\n"),
        (
            "COCA",
            "* Top lemmas\n\nrank\tlemma\tPoS\tfreq\tperMil\n----\t----\t----\t----\t----\n"
            "1\tthe\ta\t12000\t1.5\n2\tnull\tj\t1000\t1.2\n3\tnull\tn\t500\t1.0\n4\ttrue\tj\t7\t0.1\n",
        ),
    ],
)
def test_a_corpus_is_known_by_its_layout(tmp_path, corpus, text):
    word_list = read(tmp_path, text)
    assert (word_list.counts, word_list.unit, word_list.corpus) == (COUNTS, "lemmas", corpus)


def test_cocas_workbook_with_its_other_sheets(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "list.xlsx") as book:
        book.add_worksheet().write(0, 0, "About this list")
        sheet, forms = book.add_worksheet(), book.add_worksheet()
        for row, cells in enumerate([("word", "freq"), *((f"form{count}", count) for count in range(9))]):
            forms.write_row(row, 0, cells)
        sheet.write_row(0, 0, ["Rank", "\xa0\xa0\xa0Word", "Part of speech", "Frequency", "Dispersion"])
        for rank, (word, count) in enumerate(COUNTS.items(), start=1):
            sheet.write_row(rank + 1, 0, [rank, f"\xa0\xa0\xa0{word}", "a", count, 0.98])
    (word_list,) = read_word_lists([tmp_path])
    assert (word_list.counts, word_list.corpus) == (COUNTS, "COCA")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("list.txt", "", "no column of words"),
        ("list.txt", "the\nof\nand\n", "no column of words"),
        ("list.txt", "1 the\n2 of\n3 and\n", "ranks"),
        ("list.csv", "word,count\n", "no word with a count"),
        ("list.csv", "word,count\nthe,9\nof,many\n", "line 3, has 'many'"),
        ("list.csv", "the,NaN\nof,9\nand,8\n", "line 1, has 'NaN'"),
        ("list.csv", "rank,band,headword,family\n1,first,oak,4\n2,first,elm,2\n", "no column of counts"),
        ("list.csv", "word,level\noak,1\nelm,1\nash,2\n", "no column of counts"),
        ("list.csv", "1,oak,2\n2,elm,5\n3,ash,1\n4,fir,3\n", "no column of counts"),
        ("basewrd1.txt", "ABLE 0\n\tABLY often\n", "line 2"),
    ],
)
def test_a_faulty_list_is_refused_with_the_cause(tmp_path, name, text, message):
    with pytest.raises(VpdmError, match=message):
        read(tmp_path, text, name)


def test_frequencies_per_million_are_counts(tmp_path):
    text = "Lemma,Frequency Rank,SFI,Freq. per million (U)\noak,1,70.0,9.5\nelm,2,60.0,4\n"
    assert read(tmp_path, text, "list.csv").counts == {"oak": 9.5, "elm": 4}


def test_a_missing_list_names_the_setting(tmp_path):
    with pytest.raises(VpdmError, match="corpora"):
        read_word_lists([tmp_path / "absent.csv"])
