"""The papers that a methods paragraph or a model card may cite."""

from typing import NamedTuple


class Reference(NamedTuple):
    """One paper."""

    key: str
    authors: str  # family names, joined by " and " as in BibTeX, where "others" stands for the rest
    year: str
    title: str
    venue: str

    @property
    def citation(self) -> str:
        """As it is cited in a sentence."""
        first, *others = self.authors.split(" and ")
        names = self.authors if len(others) < 2 and "others" not in others else f"{first} et al."
        return f"{names}, {self.year}"

    @property
    def entry(self) -> str:
        """As it stands in a list of references."""
        *first, last = self.authors.split(" and ")
        names = (
            f"{', '.join(first)} et al." if last == "others" else " and ".join(filter(None, [", ".join(first), last]))
        )
        return f"{names} ({self.year}). {self.title}. {self.venue}."

    @property
    def bibtex(self) -> str:
        """As BibTeX has it."""
        fields = {"author": self.authors, "year": self.year, "title": f"{{{self.title}}}", "howpublished": self.venue}
        lines = "".join(f"  {name} = {{{value}}},\n" for name, value in fields.items())
        return f"@misc{{{self.key},\n{lines}}}\n"


ACMIL = Reference(
    "zhang2024acmil",
    "Zhang and others",
    "2024",
    "Attention-challenging multiple instance learning for whole slide image classification",
    "ECCV",
)
AD_MIL = Reference(
    "ilse2018attention",
    "Ilse and Tomczak and Welling",
    "2018",
    "Attention-based deep multiple instance learning",
    "ICML",
)
BOOTSTRAP = Reference(
    "tsamardinos2018bootstrapping",
    "Tsamardinos and Greasidou and Borboudakis",
    "2018",
    "Bootstrapping the out-of-sample predictions for efficient and accurate cross-validation",
    "Machine Learning 107",
)
CLAM = Reference(
    "lu2021clam",
    "Lu and others",
    "2021",
    "Data-efficient and weakly supervised computational pathology on whole-slide images",
    "Nature Biomedical Engineering 5",
)
DINOV2 = Reference(
    "oquab2023dinov2",
    "Oquab and others",
    "2023",
    "DINOv2: Learning robust visual features without supervision",
    "arXiv:2304.07193",
)
DSMIL = Reference(
    "li2021dsmil",
    "Li and Li and Eliceiri",
    "2021",
    "Dual-stream multiple instance learning network for whole slide image classification "
    "with self-supervised contrastive learning",
    "CVPR",
)
DTFD = Reference(
    "zhang2022dtfd",
    "Zhang and others",
    "2022",
    "DTFD-MIL: Double-tier feature distillation multiple instance learning "
    "for histopathology whole slide image classification",
    "CVPR",
)
E5 = Reference(
    "wang2022e5",
    "Wang and others",
    "2022",
    "Text embeddings by weakly-supervised contrastive pre-training",
    "arXiv:2212.03533",
)
FIXMATCH = Reference(
    "sohn2020fixmatch",
    "Sohn and others",
    "2020",
    "FixMatch: Simplifying semi-supervised learning with consistency and confidence",
    "NeurIPS",
)
HOLM = Reference(
    "holm1979simple",
    "Holm",
    "1979",
    "A simple sequentially rejective multiple test procedure",
    "Scandinavian Journal of Statistics 6",
)
POISSON = Reference(
    "calder2020poisson",
    "Calder and Cook and Thorpe and Slepcev",
    "2020",
    "Poisson learning: Graph based semi-supervised learning at very low label rates",
    "ICML",
)
PROPAGATION = Reference(
    "zhu2002learning",
    "Zhu and Ghahramani",
    "2002",
    "Learning from labeled and unlabeled data with label propagation",
    "Technical report CMU-CALD-02-107",
)
RESNET = Reference(
    "he2016resnet", "He and Zhang and Ren and Sun", "2016", "Deep residual learning for image recognition", "CVPR"
)
SCIKIT_LEARN = Reference(
    "pedregosa2011scikit",
    "Pedregosa and others",
    "2011",
    "Scikit-learn: Machine learning in Python",
    "Journal of Machine Learning Research 12",
)
SPREADING = Reference(
    "zhou2004learning", "Zhou and others", "2004", "Learning with local and global consistency", "NeurIPS"
)
SSMILVAE = Reference(
    "ssmilvae",
    "Anonymous",
    "n.d.",
    "Semi-supervised multiple instance learning using variational auto-encoders",
    "Manuscript",
)
TOPOLOGY = Reference(
    "ines2022topological",
    "Inés and Domínguez and Heras and Mata and Rubio",
    "2022",
    "A topological approach for semi-supervised learning",
    "arXiv:2205.09617",
)
TRANSMIL = Reference(
    "shao2021transmil",
    "Shao and others",
    "2021",
    "TransMIL: Transformer based correlated multiple instance learning for whole slide image classification",
    "NeurIPS",
)
