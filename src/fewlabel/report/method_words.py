"""How a method works, in a sentence. It goes by the parts that were run, and not by the method's name."""

from typing import Any

from fewlabel.report import references as papers
from fewlabel.report.references import Reference

Words = list[str | Reference]  # text, with each citation in its place
Node = dict[str, Any]  # the stored settings of a part

# By the class that a config names.
LEARNERS: dict[str, Words] = {
    "AutoRows": [
        "averages Gaussian processes, tree ensembles, a support vector machine and linear models, and uses unlabelled "
        "cases to learn which cases are alike"
    ],
    "AutoEmbeddings": [
        "fits kernel ridge regression to the labelled cases, and refines it with the neighbours and clusters of the "
        "unlabelled ones"
    ],
    "AutoScores": ["averages Gaussian processes, some of which use unlabelled cases to rescale the features"],
    "AutoBags": ["averages Gaussian processes and extra trees that see each bag's mean, extremes and single instances"],
    "AutoBagScores": ["averages Gaussian processes that see each bag's mean"],
    "Committee": [
        "averages logistic regression, extra trees and a support vector machine, which also train on the unlabelled "
        "cases that all three agree on"
    ],
    "TopologicalLabeler": [
        "gives an unlabelled case the class whose persistence diagram it changes least",
        papers.TOPOLOGY,
    ],
    "GrowingLabeler": [
        "gives unlabelled cases, in rounds, the class whose persistence diagram they change least",
        papers.TOPOLOGY,
    ],
    "ConnectivityLabeler": ["gives an unlabelled case the class whose connectivity it changes least", papers.TOPOLOGY],
    "LabelPropagation": ["passes labels to similar unlabelled cases by label propagation", papers.PROPAGATION],
    "LabelSpreading": ["passes labels to similar unlabelled cases by label spreading", papers.SPREADING],
    "PoissonLabeler": ["passes labels to similar unlabelled cases by Poisson learning", papers.POISSON],
    "SelfTraining": ["labels the unlabelled cases that a logistic regression is sure of"],
}
AUTO_ON_PIXELS: Words = [
    "trains a network that first learns without labels which instances are alike, and may average it with an "
    "attention network",
    papers.AD_MIL,
]
AGGREGATORS: dict[str, Words] = {
    "Attention": ["pools a bag's instances by attention", papers.AD_MIL],
    "InstanceScores": ["scores each instance and pools the scores"],
    "Witnesses": ["scores each instance against a background class and pools the scores"],
    "CLAM": ["pools a bag's instances as CLAM does", papers.CLAM],
    "DSMIL": ["pools a bag's instances as DSMIL does", papers.DSMIL],
    "TransMIL": ["pools a bag's instances as TransMIL does", papers.TRANSMIL],
    "DTFD": ["pools a bag's instances as DTFD-MIL does", papers.DTFD],
    "ACMIL": ["pools a bag's instances as ACMIL does", papers.ACMIL],
}
OBJECTIVES: dict[str, Words] = {
    "LabelLoss": ["from the labels"],
    "VariationalBound": ["by reconstructing instances with a variational auto-encoder", papers.SSMILVAE],
    "Consistency": ["from the confident predictions of a running average of itself"],
    "FixMatch": ["from its own confident predictions by FixMatch", papers.FIXMATCH],
    "Contrast": ["by contrasting altered copies of instances"],
    "RegionLabels": ["from the group of similar instances that best explains the labels"],
}
CLASSIFIERS = {
    "LogisticRegression": "logistic regression",
    "Linear": "a linear model with a ridge penalty",
    "SoftmaxSVC": "a support vector machine",
    "KernelMachine": "a kernel regression",
    "RandomForestClassifier": "a random forest",
    "RandomForestRegressor": "a random forest",
    "HistGradientBoostingClassifier": "gradient-boosted trees",
    "HistGradientBoostingRegressor": "gradient-boosted trees",
    "MLP": "a multilayer perceptron",
    "ScoreMLP": "a multilayer perceptron",
}
EMBEDDINGS = {
    "PrototypeEmbedding": "Each bag is described by its mean and its likeness to typical instances.",
    "VAEEmbedding": "Each bag is described by its instances' codes from a variational auto-encoder.",
}
NO_ARGUMENTS = ("class", "role", "unlabelled", "trainer")  # in the settings of an estimator from Python
PROPORTIONAL_HAZARDS = "Survival is modelled by a risk score with proportional hazards, as in Cox's model."
ENCODER_PAPERS = {"dinov2": papers.DINOV2, "/resnet": papers.RESNET, "intfloat/e5": papers.E5}


def how_it_works(settings: Node, kind: str, names_classifier: bool = True) -> Words:
    """Return what follows a method's name in a sentence. `settings` are a cell's or a model's, on data of this kind."""
    method, classifier = settings.get("method", {}), settings.get("classifier")
    if classifier:
        classifier = classifier_words(classifier) if names_classifier else "a classifier"
    if "aggregator" in method and "class" not in method:
        words = _network(method, kind)
    elif method.get("image_network") and _class_of(method).startswith("Auto"):
        words = AUTO_ON_PIXELS
    elif _class_of(method) or not classifier:
        words = _described(method, LEARNERS, "infers labels with" if method.get("role") == "labeler" else "uses")
        if papers.TOPOLOGY in words and (threshold := method.get("threshold") or method.get("max_distance")):
            words = [*words, f" unless it abstains by a threshold of {threshold}"]
    else:
        labels = (
            "every training label, also the hidden ones" if method.get("unlabelled") == "revealed" else "the labels"
        )
        return [f"trains {classifier} on {labels}"]
    if classifier:
        words = [*words, f", and then trains {classifier} on the given and inferred labels"]
    if prelabel := settings.get("prelabel"):
        words = [*words, ", after a first step that ", *_described(prelabel, LEARNERS, "uses")]
    return words


def about_embedding(settings: Node) -> Words:
    """Return a sentence on how images, text or bags become vectors, or nothing if the method needs no such step."""
    embedding = settings.get("embedding") or {}
    if _class_of(embedding) != "PretrainedEmbedding":
        return (
            [EMBEDDINGS.get(_class_of(embedding), f"Each bag is described by {_class_of(embedding)}.")]
            if embedding
            else []
        )
    name = str(embedding.get("model"))
    size = f" at {embedding['size']} pixels" if embedding.get("size") else ""
    cited = [paper for word, paper in ENCODER_PAPERS.items() if word in name]
    encoders = "encoders " + name.replace("+", " and ") if "+" in name else f"encoder {name}"
    return [f"Features come from the pretrained {encoders}", *cited, f"{size}, with no further training."]


def _network(method: Node, kind: str) -> Words:
    encoder = method.get("encoder") or {}
    words: Words = ["trains a neural network"]
    if isinstance(encoder, dict) and _class_of(encoder) == "Timm":
        words = [f"fine-tunes the pretrained network {encoder.get('model')}"]
    if kind == "bags":
        aggregator = method["aggregator"]
        pooling = aggregator.get("pooling") if _class_of(aggregator) == "Attention" else None
        by_value: Words = [f"pools a bag's instances by their {'mean' if pooling == 'mean' else 'maximum'}"]
        words += [
            " that ",
            *(by_value if pooling in ("mean", "max") else _described(aggregator, AGGREGATORS, "pools by")),
        ]
    objectives = list(filter(None, (method.get("objectives") or {}).values()))
    for number, objective in enumerate(objectives, start=1):
        opening = ". It learns " if number == 1 else " and " if number == len(objectives) else ", "
        words += [opening, *_described(objective, OBJECTIVES, "by the objective")]
    return words


def classifier_words(node: Node) -> str:
    """Say what kind of classifier has these settings."""
    name = CLASSIFIERS.get(_class_of(node), _class_of(node))
    if "class" in node:
        return name
    kernel = {"rbf": " with an RBF kernel", "linear": " with a linear kernel"}.get(str(node.get("kernel")), "")
    return name + kernel


def _described(node: Node | str, known: dict[str, Words], of_unknown: str) -> Words:
    return known.get(_class_of(node), [f"{of_unknown} {_class_of(node) or 'an estimator of its own'}"])


def _class_of(node: Node | str) -> str:
    """Name one of our classes or scikit-learn's, any other by its path, and an object from Python as it was made."""
    if isinstance(node, dict) and "class" in node:
        arguments = (f"{key}={value}" for key, value in node.items() if key not in NO_ARGUMENTS)
        return f"{node['class']}({', '.join(arguments)})"
    target = str(node.get("_target_", "") if isinstance(node, dict) else node)
    is_known = target.startswith(("fewlabel.", "sklearn.ensemble.", "sklearn.linear_model."))
    return target.rpartition(".")[2] if is_known else target
