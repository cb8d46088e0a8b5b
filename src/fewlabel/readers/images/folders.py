"""Finding the images in a folder, and what its subfolders say about them: their classes, and perhaps their subjects."""

import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import pandas as pd

from fewlabel.core.errors import InputError
from fewlabel.core.wording import some
from fewlabel.readers.bags.bag_files import contents, is_image
from fewlabel.readers.bags.bag_search import Folder
from fewlabel.readers.case_table import CaseTable
from fewlabel.readers.tables.raw import TEXT, RawTable

FILE_NAME, FOLDER = "file name", "folder"  # the columns in which subjects are looked for
_UNLABELLED = re.compile(r"[\W_]*(un[-_ ]?(labell?ed|sorted|sup(ervised)?)|no[-_ ]?labels?|to[-_ ]?label)[\W_]*", re.I)
_SPLIT = re.compile(r"(train(ing)?|test(ing)?|val(id(ation)?)?|dev)([-_ ]?set)?", re.I)


@dataclass(frozen=True)
class ImageFolder:
    """The images under one folder. An id is the file's name or, if two files share a name, its path from there."""

    paths: dict[str, Path]  # by id
    folders: list[tuple[str, ...]]  # in which each lies, from the outermost, without any such as train and test
    notes: list[str]

    @classmethod
    def read(cls, where: Path) -> "ImageFolder":
        """Find the images at any depth. `where` may also be one image."""
        if where.is_file():
            if not is_image(where):
                raise InputError(f"{where} is no image. Give an image, or a folder of them.")
            return cls({where.name: where}, [()], [])
        tree = list(Folder.read(where).walk())
        files = [path for folder in tree for path in folder.images]
        if not files:
            raise InputError(
                f"{where} holds no images. It holds: {some(p.name for p in contents(where)) or 'nothing'}."
            )
        relative = [path.relative_to(where) for path in files]
        are_distinct = len({path.name.casefold() for path in files}) == len(files)
        ids = [path.name if are_distinct else path.as_posix() for path in relative]
        folders, notes = _without_outer_folders([path.parts[:-1] for path in relative])
        images = set(files)
        others = [path.relative_to(where).as_posix() for one in tree for path in one.files if path not in images]
        if others := [name for name in others if not name.lower().endswith((".csv", ".tsv", ".xlsx"))]:
            notes.append(f"Not read, of what {where} holds: {some(others)}.")
        return cls(dict(zip(ids, files, strict=True)), folders, notes)

    @property
    def classes(self) -> list[str]:
        """Each image's outermost folder, or a blank if it lies loose or in one such as unlabelled/."""
        return ["" if not inside or _UNLABELLED.fullmatch(inside[0]) else inside[0] for inside in self.folders]

    def table(self, source: str, have_classes: bool) -> CaseTable:
        """Return each image's file name, and the folders around it that name no class."""
        inner = ["/".join(inside[1:] if have_classes else inside) for inside in self.folders]
        cells = {FILE_NAME: [PurePosixPath(name).stem for name in self.paths]} | ({FOLDER: inner} if any(inner) else {})
        return CaseTable(RawTable(source, pd.DataFrame(cells, dtype=TEXT)), FILE_NAME)


def _without_outer_folders(folders: list[tuple[str, ...]]) -> tuple[list[tuple[str, ...]], list[str]]:
    """Take off the folders that are no classes: one around all others, as an archive has, and a split's."""
    notes = []
    while any(len(inside) > 1 for inside in folders):
        outer = {inside[0] for inside in folders if inside and not _UNLABELLED.fullmatch(inside[0])}
        if outer and all(map(_SPLIT.fullmatch, outer)):
            notes.append(f"The folders {some(sorted(outer))} are read together, and are no classes.")
        elif len(outer) != 1:
            break
        folders = [inside[1:] if inside and inside[0] in outer else inside for inside in folders]
    return folders, notes
