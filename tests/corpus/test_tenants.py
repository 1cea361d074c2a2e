"""A sync destroys and publishes nothing on a guess, in every kind of store."""

import json
import random
import shutil
from itertools import count

import pytest
from langchain_core.documents import Document

from selfrag_graph import Corpus, InputError, build_graph
from selfrag_graph.corpus.records import Recipe
from selfrag_graph.testing import FakeBackend
from tests.fakes import WordEmbeddings
from tests.samples import write

A, B = {"tenant": "A"}, {"tenant": "B"}
HR, PUBLIC = {"access": "hr"}, {"access": "public"}
PAY = {"hr/pay.md": "Salaries are 90k.", "hr/bonus.md": "Bonuses are 5k."}


@pytest.fixture
def corpus(place):
    return Corpus(place, embedder=WordEmbeddings())


def seen(corpus, filter=None):
    return sorted(hit.page_content for hit in corpus.search("anything", k=999, filter=filter))


def numbered(folder, size):
    return {f"{folder}{n}.md": f"Note {folder} {n}." for n in range(size)}


@pytest.fixture
def as_released(monkeypatch):
    """Add documents as the releases did, with no record of which metadata was the call's."""

    def add(corpus, *arguments, **options):
        with monkeypatch.context() as then:
            then.setattr(Recipe, "stamped", lambda _, fingerprint: fingerprint)
            then.setattr(type(corpus._store), "keep_receipts", lambda *_: None)
            corpus.add(*arguments, **options)

    return add


@pytest.fixture(params=["now", "released"])
def add(request, as_released):
    return Corpus.add if request.param == "now" else as_released


@pytest.mark.parametrize(("first", "second"), [(A, B), ({}, B), (A, {})])
def test_no_move_is_inferred_across_metadata(corpus, tmp_path, caplog, add, first, second):
    shared = {"terms.md": "Terms.", "faq.md": "Questions."}
    add(corpus, write(tmp_path / "up a", shared | {"own.md": "Of A."}), metadata=first)
    shutil.rmtree(tmp_path / "up a")
    report = corpus.add(write(tmp_path / "b", shared | {"own.md": "Of B."}), metadata=second)
    assert (report.removed, len(seen(corpus))) == (0, 6)
    assert f"selfrag remove '{tmp_path / 'up a'}'" in caplog.text


def test_no_move_is_inferred_across_the_files_own_metadata(corpus, tmp_path):
    for tenant in "AB":
        corpus.add(write(tmp_path / tenant, {"a.md": f"---\ntenant: {tenant}\n---\nTerms."}))
        shutil.rmtree(tmp_path / tenant)
    assert seen(corpus, A) == seen(corpus, B) == ["Terms."]


def test_each_tenant_has_its_own_copy_of_a_document_with_no_id(corpus):
    note = Document("Terms.", metadata={"kind": "legal"})
    reports = [corpus.add(note, metadata=each) for each in (A, B, A, None)]
    assert [report.indexed for report in reports] == [1, 1, 0, 0]
    assert (corpus.remove(filter=A), seen(corpus), seen(corpus, B)) == (1, ["Terms."], ["Terms."])


@pytest.mark.parametrize("other", [B, {"team": "it"}, {"tenant": None}])
def test_one_id_with_other_text_and_other_metadata_needs_force(corpus, add, other):
    add(corpus, Document("Of A.", id="faq"), metadata=A)
    with pytest.raises(InputError, match="force=True"):
        corpus.add([Document("New.", id="new"), Document("Of B.", id="faq")], metadata=other)
    assert seen(corpus) == seen(corpus, A) == ["Of A."]
    corpus.add(Document("Of B.", id="faq"), metadata=other, force=True)
    assert seen(corpus) == ["Of B."]


def test_a_change_of_text_or_of_metadata_alone_is_an_update(corpus, add):
    add(corpus, Document("One.", id="faq", metadata={"edition": 1}), metadata=A)
    corpus.add(Document("Two.", id="faq", metadata={"edition": 2}), metadata=A)
    corpus.add(Document("Two.", id="faq"), metadata=B)
    assert [each["metadata"] for each in corpus.documents()] == [B]


@pytest.mark.parametrize("name", ["a.md", "b.md"])
def test_an_upload_folder_that_is_used_again_takes_nothing_over(corpus, tmp_path, add, name):
    add(corpus, write(tmp_path / "up", {"a.md": "Of A."}), metadata=A)
    shutil.rmtree(tmp_path / "up")
    with pytest.raises(InputError, match="force=True"):
        corpus.add(write(tmp_path / "up", {name: "Of B."}), metadata=B)
    assert seen(corpus) == seen(corpus, A) == ["Of A."]


def test_an_id_that_another_takes_during_the_embedding_is_not_replaced(corpus, place, monkeypatch):
    def overtaken(embedder, texts):
        monkeypatch.setattr(WordEmbeddings, "embed_documents", embed)
        Corpus(place, embedder=embedder).add(Document("Of A.", id="faq"), metadata=A)
        return embed(embedder, texts)

    embed = WordEmbeddings.embed_documents
    monkeypatch.setattr(WordEmbeddings, "embed_documents", overtaken)
    with pytest.raises(InputError, match="another call has just added"):
        corpus.add(Document("Of B.", id="faq"), metadata=B)
    assert seen(corpus, A) == ["Of A."]


@pytest.mark.parametrize(
    ("beside", "below", "left"),
    [(1, 50, {}), (0, 50, {"NOT_MOUNTED.txt": "No."}), (20, 5, {}), (0, 2, {"README.md": "Hi."})],
)
def test_what_looks_like_an_unmounted_share_needs_force(corpus, tmp_path, beside, below, left):
    corpus.add(docs := write(tmp_path / "docs", numbered("", beside) | numbered("share/", below)))
    shutil.rmtree(docs / "share")
    (docs / "share").mkdir()
    with pytest.raises(InputError, match="force=True"):
        corpus.add(write(docs, left))
    assert len(corpus.documents()) == beside + below
    assert corpus.add(docs, force=True).removed == below


def test_deleting_a_few_files_or_renaming_many_needs_no_force(corpus, tmp_path):
    corpus.add(docs := write(tmp_path / "docs", numbered("", 5) | numbered("old/", 20)))
    (docs / "old").rename(docs / "new")
    for n in range(3):
        (docs / f"{n}.md").unlink()
    assert (corpus.add(docs).removed, len(corpus.documents())) == (23, 22)


def rename(docs):
    (docs / "hr").rename(docs / "people")


def rename_and_rewrite(docs):
    shutil.rmtree(docs / "hr")
    write(docs, {"people/wages.md": "Salaries are 95k."})


def empty_into_another(docs):
    rename(docs)
    (docs / "hr").mkdir()


@pytest.mark.parametrize("change", [rename, rename_and_rewrite, empty_into_another])
def test_a_renamed_private_folder_is_never_published(corpus, tmp_path, add, change):
    docs = write(tmp_path / "docs", PAY | {"news.md": "Old news."})
    add(corpus, docs / "hr", metadata=HR)
    add(corpus, docs, metadata=PUBLIC)
    change(docs)
    write(docs, {"news.md": "News."})
    for force in (False, True):
        assert "may come from" in corpus.add(docs, metadata=PUBLIC, force=force).skipped[-1]
        assert (seen(corpus, PUBLIC), seen(corpus, HR)) == (["News."], sorted(PAY.values()))
    corpus.remove(docs / "hr")
    corpus.add(docs / "people", metadata=HR)
    corpus.add(write(docs, {"more.md": "More."}))
    assert seen(corpus, PUBLIC) == ["More.", "News."]


def test_a_private_folder_is_not_published_when_its_parent_is_renamed(corpus, tmp_path):
    docs = write(tmp_path / "docs", PAY | {"news.md": "News."})
    corpus.add(docs / "hr", metadata=HR)
    corpus.add(docs, metadata=PUBLIC)
    corpus.add(site := docs.rename(tmp_path / "site"), metadata=PUBLIC)
    assert seen(corpus, PUBLIC) == ["News."]
    corpus.add(site / "hr", metadata=HR)
    corpus.add(site, metadata=PUBLIC)
    assert (seen(corpus, PUBLIC), len(seen(corpus))) == (["News."], 3)


def test_a_private_file_that_cannot_be_read_holds_no_other_file_back(corpus, tmp_path):
    corpus.add((docs := write(tmp_path / "docs", PAY)) / "hr", metadata=HR)
    corpus.add(write(docs, dict.fromkeys(PAY, b"\0") | {"news.md": "News."}), metadata=PUBLIC)
    assert seen(corpus) == seen(corpus, PUBLIC) == ["News."]


def test_a_file_that_leaves_a_private_folder_is_not_published(corpus, tmp_path):
    corpus.add((docs := write(tmp_path / "docs", PAY)) / "hr", metadata=HR)
    (docs / "hr/pay.md").rename(docs / "pay.md")
    for _ in range(2):
        with pytest.raises(InputError, match="had other metadata"):
            corpus.add(docs, metadata=PUBLIC)
    assert seen(corpus, PUBLIC) == []


@pytest.mark.parametrize("remains", ["nothing", "the folder"])
@pytest.mark.parametrize(("old", "new"), [("site/hr", "people"), ("hr", "site/people")])
def test_private_files_are_not_published_by_a_move_between_added_folders(
    corpus, tmp_path, add, old, new, remains
):
    docs = write(tmp_path / "docs", {"news.md": "News.", "site/home.md": "Home."})
    add(corpus, write(docs / old, {"pay.md": "Salaries."}), metadata=HR)
    add(corpus, docs / "site", metadata=PUBLIC)
    add(corpus, docs, metadata=PUBLIC)
    (docs / old).rename(docs / new)
    if remains == "the folder":
        (docs / old).mkdir()
    for _ in range(2):
        assert "had other metadata" in corpus.add(docs).skipped[-1]
    assert seen(corpus, PUBLIC) == ["Home.", "News."]
    corpus.add(docs / new, metadata=HR)
    corpus.add(docs)
    assert (seen(corpus, PUBLIC), set(seen(corpus, HR))) == (["Home.", "News."], {"Salaries."})


@pytest.fixture
def docs(corpus, tmp_path, add):
    """A public folder, with a private one inside."""
    docs = write(tmp_path / "docs", PAY | {"news.md": "News."})
    add(corpus, docs / "hr", metadata=HR)
    add(corpus, docs, metadata=PUBLIC)
    return docs


def empty_by_force(corpus, docs):
    (docs / "hr").mkdir()
    assert corpus.add(docs / "hr", force=True).removed == 2


@pytest.mark.parametrize(
    "meanwhile",
    [
        lambda corpus, docs: corpus.add(docs, force=True),
        lambda corpus, docs: corpus.remove(filter=HR),
        lambda corpus, docs: corpus.remove("pay.md", "bonus.md"),
        empty_by_force,
    ],
)
def test_a_private_folder_that_is_restored_is_still_private(corpus, docs, meanwhile):
    shutil.rmtree(docs / "hr")
    meanwhile(corpus, docs)
    assert corpus.add(docs).removed == 0
    assert all(each["chunks"] for each in corpus.documents())
    assert corpus.add(write(docs, PAY | {"hr/new.md": "Raises."})).removed == 0
    assert (seen(corpus, PUBLIC), len(seen(corpus, HR))) == (["News."], 3)


def test_a_private_folder_outlives_the_removal_of_its_parents_documents_too(corpus, docs):
    corpus.remove(filter={"access": {"$in": ["hr", "public"]}})
    corpus.add(docs, metadata=PUBLIC)
    assert (seen(corpus, PUBLIC), len(seen(corpus, HR))) == (["News."], 2)


def test_a_parents_sync_says_which_folder_needs_force(corpus, docs):
    for name in PAY:
        (docs / name).unlink()
    assert f"add {docs / 'hr'} itself and pass force" in corpus.add(docs, force=True).skipped[0]


def test_a_private_folder_is_forgotten_when_it_is_removed_by_name(corpus, docs):
    assert (corpus.remove(filter=HR), corpus.remove(docs / "hr")) == (2, 0)
    corpus.add(docs)
    assert len(seen(corpus, PUBLIC)) == 3


@pytest.mark.parametrize(
    ("metadata", "arrives"),
    [
        (PUBLIC, {"wages.md": "Salaries are 95k."}),
        ({"access": "staff"}, {"people/pay.md": "Salaries are 95k."}),
        ({"access": "staff"}, {"people/wages.md": PAY["hr/pay.md"]}),
    ],
)
@pytest.mark.parametrize("where", ["docs/site", "site"])
def test_a_private_folder_is_not_published_by_the_folder_it_moves_to(
    corpus, docs, where, metadata, arrives
):
    corpus.add(site := write(docs.parent / where, {"home.md": "Home."}), metadata=metadata)
    shutil.rmtree(docs / "hr")
    write(site, arrives)
    for synced in (site, docs, site):
        assert "had other metadata" in corpus.add(synced).skipped[-1]
        assert seen(corpus, {"access": {"$ne": "hr"}}) == ["Home.", "News."]


def test_a_private_file_is_not_published_by_the_folder_it_moves_to(corpus, docs):
    corpus.add(site := write(docs.parent / "site", {"home.md": "Home."}), metadata=PUBLIC)
    (docs / "hr/pay.md").rename(site / "pay.md")
    with pytest.raises(InputError, match="had other metadata"):
        corpus.add(site)
    assert seen(corpus, PUBLIC) == ["Home.", "News."]


def test_a_deleted_upload_in_an_added_folder_holds_no_other_tenant_back(corpus, tmp_path):
    files = {"terms.md": "Terms.", "legal/faq.md": "Questions."}
    corpus.add(write(tmp_path / "up/a", files), metadata=A)
    corpus.add(write(tmp_path / "up", {"news.md": "News."}), metadata=PUBLIC)
    shutil.rmtree(tmp_path / "up/a")
    for more in (files, {"new/own.md": "Of B."}):
        assert corpus.add(write(tmp_path / "up/b", more), metadata=B).skipped == []
    assert (len(seen(corpus, A)), len(seen(corpus, B))) == (2, 3)


@pytest.mark.parametrize("beside", [1, 20])
def test_a_share_with_one_file_of_many_rows_is_protected(corpus, tmp_path, beside):
    rows = "\n".join(json.dumps({"text": f"Row {n}."}) for n in range(9))
    corpus.add(docs := write(tmp_path / "docs", numbered("", beside) | {"share/a.jsonl": rows}))
    (docs / "share/a.jsonl").unlink()
    with pytest.raises(InputError, match="force=True"):
        corpus.add(docs)
    assert corpus.add(docs, force=True).removed == 9


@pytest.mark.parametrize("refused", ["its folder", "an earlier one"])
def test_a_refused_sync_still_withholds_what_no_longer_reads(corpus, tmp_path, refused):
    docs = write(tmp_path / "docs", {"pay.md": "Ann earns 90k.", "b.md": "Other."})
    share = write(docs / "share" if refused == "its folder" else tmp_path / "s", numbered("", 5))
    corpus.add(paths := [docs] if refused == "its folder" else [share, docs], metadata=HR)
    for file in share.iterdir():
        file.unlink()
    write(docs, {"pay.md": b"\0"})
    with pytest.raises(InputError, match="force=True"):
        corpus.add(paths)
    assert (len(seen(corpus, HR)), "Ann earns 90k." in seen(corpus)) == (6, False)


@pytest.mark.parametrize(
    ("name", "form"),
    [("a.md", "---\naccess: public\n---\n%s"), ("a.jsonl", '{"access": "public", "text": "%s"}')],
)
def test_an_old_stores_override_is_not_dropped_on_a_guess(
    corpus, tmp_path, as_released, name, form
):
    as_released(corpus, docs := write(tmp_path / "docs", {name: form % "Pay."}), metadata=HR)
    with pytest.raises(InputError, match="'hr' to keep that"):
        corpus.add(write(docs, {name: form % "Wages."}))
    corpus.add(docs, metadata=HR)
    corpus.add(write(docs, {name: form % "Salaries."}))
    assert seen(corpus) == seen(corpus, HR) == ["Salaries."]


def test_an_empty_list_of_names_removes_nothing(corpus):
    corpus.add([Document(id, id=id) for id in "abc"], metadata=A)
    with pytest.raises(InputError, match="as one list"):
        corpus.remove(*["a"], filter=A)
    assert [corpus.remove(ids, filter=A) for ids in ([], iter([]), ["a", "b"])] == [0, 0, 2]
    assert (corpus.remove([]), corpus.remove(filter=A)) == (0, 1)


@pytest.mark.parametrize("beside", [{}, {"b.md": "Of B."}])
def test_a_corrupt_upload_under_anothers_name_takes_nothing_over(corpus, tmp_path, add, beside):
    add(corpus, up := write(tmp_path / "up", {"a.md": "Of A."}), metadata=A)
    with pytest.raises(InputError, match="force=True"):
        corpus.add(write(up, {"a.md": b"\0"} | beside), metadata=B)
    assert seen(corpus) == seen(corpus, A) == ["Of A."]


@pytest.mark.parametrize("slip", ["---\ntitle: Pay: secret\n---\nRedacted.", b"\0"])
@pytest.mark.parametrize("named", ["its folder", "the file"])
def test_the_old_text_of_a_file_that_no_longer_reads_is_withheld(corpus, tmp_path, slip, named):
    docs = write(tmp_path / "docs", {"pay.md": "Ann earns 90k.", "b.md": "Other."})
    source = docs if named == "its folder" else docs / "pay.md"
    corpus.add(source, metadata=HR)
    write(docs, {"pay.md": slip})
    if named == "its folder":
        assert "withheld" in corpus.add(source).skipped[0]
    else:
        with pytest.raises(InputError, match=r"pay\.md"):
            corpus.add(source)
    assert "Ann earns 90k." not in seen(corpus)
    write(docs, {"pay.md": "Redacted."})
    corpus.add(source)
    assert "Redacted." in seen(corpus, HR)


def test_what_a_missing_reader_read_is_withheld_once_the_file_changes(tmp_path):
    docs = write(tmp_path / "docs", {"a.md": "Other.", "scan.tiff": "One."})
    store = {"path": tmp_path / "store", "embedder": WordEmbeddings()}
    Corpus(**store, readers={".tiff": lambda _: "Scanned."}).add(docs)
    (corpus := Corpus(**store)).add(docs, metadata=HR)
    assert seen(corpus, HR) == ["Other.", "Scanned."]
    corpus.add(write(docs, {"scan.tiff": "Two."}))
    assert seen(corpus) == ["Other."]


def test_a_field_goes_only_when_it_is_given_as_none(corpus, tmp_path, add):
    docs, note = write(tmp_path / "docs", {"a.md": "One.", "b.md": "Two."}), Document("Hi.", id="n")
    add(corpus, [docs, note], metadata=HR | A)
    assert corpus.add([docs, note]).unchanged == 3
    corpus.add([write(docs, {"a.md": "Edited.", "sub/c.md": "New."}), note], metadata=A)
    assert seen(corpus, HR | A) == ["Edited.", "Hi.", "New.", "Two."]
    corpus.add([docs, note], metadata={"access": None})
    assert [sorted(each["metadata"])[-1] for each in corpus.documents()] == ["tenant"] * 4
    assert not any("access" in each["metadata"] for each in corpus.documents())


def test_a_files_own_field_is_not_taken_for_the_calls(corpus, tmp_path, add):
    files = {name: f"---\naccess: public\n---\n{name}" for name in ("a.md", "b.md")}
    add(corpus, docs := write(tmp_path / "docs", files), metadata=A)
    write(docs, {"a.md": "---\naccess: hr\n---\nPay.", "c.md": "New."})
    if add is not Corpus.add:  # an old store can't tell an edit from an override
        with pytest.raises(InputError, match="None for the files' own"):
            corpus.add(docs)
        corpus.add(docs, metadata={"access": None})
    corpus.add(docs)
    assert (seen(corpus, PUBLIC), seen(corpus, HR), len(seen(corpus, A))) == (["b.md"], ["Pay."], 3)


def test_a_call_goes_on_overriding_a_files_own_field(corpus, tmp_path, add):
    docs = write(tmp_path / "docs", {"a.md": "---\naccess: public\n---\nPay."})
    add(corpus, docs, metadata=HR)
    corpus.add(docs)
    assert seen(corpus, HR) == ["Pay."]


@pytest.mark.parametrize("place", ["folder", "chroma", "postgres"], indirect=True)
def test_only_an_add_that_succeeds_makes_a_store(corpus, place, tmp_path):
    graph = build_graph(corpus.as_retriever(), FakeBackend())
    with pytest.raises(InputError, match="no documents"):
        corpus.add(tmp_path)
    for use in (
        lambda: graph.invoke({"question": "How long do refunds take?"}),
        corpus.documents,
        corpus.remove,
    ):
        with pytest.raises(InputError, match="there is no store at"):
            use()
    assert list(tmp_path.iterdir()) == []
    Corpus(place, embedder=WordEmbeddings()).add(Document("Hi."))
    assert seen(corpus) == ["Hi."]


def test_a_filter_removes_what_it_matches_and_narrows_a_name(corpus, tmp_path):
    for tenant in (A, B):
        corpus.add(write(tmp_path / tenant["tenant"], numbered("", 2)), metadata=tenant)
    for everything in ({}, {"$or": [A, {}]}):
        with pytest.raises(InputError, match="every document"):
            corpus.remove(filter=everything)
    assert [
        corpus.remove(["0.md"], filter=A),
        corpus.remove(filter=B),
        corpus.remove(filter=B),
    ] == [
        1,
        2,
        0,
    ]
    assert seen(corpus) == seen(corpus, A) == ["Note  1."]


def test_the_commands_take_force_and_a_filter(selfrag, provider, tmp_path):
    docs, store = write(tmp_path / "docs", numbered("", 9)), ["--store", tmp_path / "store"]
    index = ["index", docs, *store, "--embedder", "openai:e", "--base-url", provider.url]
    selfrag(*index, "--metadata", json.dumps(A))
    for n in range(7):
        (docs / f"{n}.md").unlink()
    status, _, error = selfrag(*index)
    assert (status, "--force" in error) == (2, True)
    assert "7 removed" in selfrag(*index, "--force")[1]
    assert selfrag("remove", *store)[0] == 2
    assert selfrag("remove", *store, "--filter", json.dumps(A))[1] == "2 removed\n"


class Tenant:
    """Makes random changes, and knows what the store should then hold for it."""

    def __init__(self, name, home, corpus, chance):
        self.metadata, self.home = {"tenant": name}, home / name
        self.corpus, self.chance, self.serial = corpus, chance, count()
        self.folders, self.notes, self.stored = [], set(), {}
        """`stored` has each file's text as of its last sync, by its path."""

    def text(self):
        own = f"Secret of {self.metadata['tenant']} {next(self.serial)}."
        return self.chance.choice(["Terms.", "Prices.", "Hours.", "Terms.", own])

    def files(self):
        return sorted(file for folder in self.folders for file in folder.iterdir())

    def add(self):
        self.folders.append(folder := self.home / f"upload{next(self.serial)}")
        self.sync(write(folder, {f"{n}.md": self.text() for n in range(3)}))

    def note(self):
        self.notes.add(text := self.text())
        self.corpus.add(Document(text), metadata=self.metadata)

    def edit(self):
        self.chance.choice(self.files()).write_text(self.text())

    def rename_file(self):
        (file := self.chance.choice(self.files())).rename(file.with_stem(f"r{next(self.serial)}"))

    def rename_folder(self):
        self.folders.append(self.folders.pop(0).rename(self.home / f"moved{next(self.serial)}"))
        self.sync(self.folders[-1])

    def delete_file(self):
        self.chance.choice(self.files()).unlink()

    def delete_folder(self):
        shutil.rmtree(self.folders.pop(0))

    def remove(self):
        self.corpus.remove(filter=self.metadata)
        self.notes, self.stored = set(), {}

    def sync(self, folder=None):
        folder = folder or self.chance.choice(self.folders)
        is_known = any(path.parent == folder for path in self.stored)
        metadata = None if is_known and self.chance.random() < 0.5 else self.metadata
        try:
            self.corpus.add(folder, metadata=metadata, force=self.chance.random() < 0.3)
        except InputError as error:
            assert "force=True" in str(error) or "it is empty" in str(error)
            return
        listed = {each["source"] for each in self.corpus.documents(filter=self.metadata)}
        self.stored = {  # its own call may take one of its folders that is gone for moved
            path: text
            for path, text in self.stored.items()
            if path.parent != folder and (path.parent.exists() or str(path) in listed)
        } | {file: file.read_text() for file in folder.iterdir()}

    def act(self):
        steps = [self.add, self.note, self.edit, self.rename_file, self.rename_folder, self.sync]
        steps += [self.delete_file, self.delete_folder, self.remove, self.sync, self.delete_folder]
        (self.chance.choice(steps) if self.files() else self.add)()


@pytest.mark.parametrize("place", ["memory", "folder", "postgres"], indirect=True)
@pytest.mark.parametrize("seed", range(3))
def test_no_tenant_loses_a_document_to_anothers_call_or_sees_anothers_text(corpus, tmp_path, seed):
    chance = random.Random(seed)
    tenants = [Tenant(name, tmp_path, corpus, chance) for name in "ABC"]
    for _ in range(60):
        chance.choice(tenants).act()
        expected = [sorted([*each.stored.values(), *each.notes]) for each in tenants]
        assert [seen(corpus, each.metadata) for each in tenants] == expected
        assert len(corpus.documents()) == sum(map(len, expected))


@pytest.mark.parametrize("place", ["memory", "postgres"], indirect=True)
@pytest.mark.parametrize("seed", range(3))
def test_no_tenants_private_folder_ever_takes_its_parents_metadata(corpus, tmp_path, seed):
    chance, private = random.Random(seed), {}
    folders = {name: [tmp_path / name / each for each in ("docs", "site")] for name in "ABC"}
    for name, (docs, site) in folders.items():
        private[name] = write(docs / "hr", {"pay.md": "Secret."})
        corpus.add(private[name], metadata={"tenant": name} | HR)
        for folder in (docs, site):
            corpus.add(write(folder, {"home.md": "Home."}), metadata={"tenant": name} | PUBLIC)
    for n in range(40):
        name = chance.choice("ABC")
        folder, home = chance.choice(folders[name]), folders[name][0] / "hr"
        match chance.choice(["move", "restore", "rewrite", "remove", "add"]):
            case "move":
                away = chance.choice([tmp_path, *folders[name]]) / f"moved{n}"
                private[name] = private[name].rename(away)
            case "restore":
                private[name] = private[name].rename(home)
            case "rewrite":
                shutil.rmtree(private[name])
                write(private[name], {f"{n}.md": f"Secret {n}."})
            case "remove":
                corpus.remove(filter={"tenant": name} | HR)
            case "add":
                write(folder, {f"{n}.md": "News."})
        report = corpus.add(folder, force=chance.random() < 0.3)
        assert not any("Secret" in text for text in seen(corpus, PUBLIC))
        assert all(str(home) in each for each in report.skipped)  # never another tenant's
