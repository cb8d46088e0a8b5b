"""The stable name and version of each built-in part. Records and saved models hold these, and no class paths.

A class may move or be renamed: change its place here. Raise its version when it learns or predicts differently with
the same settings, so that its cells are recomputed; tests/methods/test_pinned_outputs.py fails until you do.
A fitted attribute that is only renamed needs no new version: see `Part.migrate`.
"""

from pkgutil import resolve_name
from typing import NamedTuple


class Entry(NamedTuple):
    """Today's version of a built-in part, and where its class is."""

    version: int
    place: str  # under `fewlabel.`; as text, so that only the parts in use are imported


CATALOGUE = {
    "row_learning": Entry(2, "methods.rows.RowLearning"),
    "bag_learning": Entry(2, "methods.bags.BagLearning"),
    "validated_choice": Entry(2, "methods.choice.ValidatedChoice"),
    "with_validation": Entry(1, "methods.validation.WithValidation"),
    "with_clinical": Entry(3, "methods.clinical.WithClinical"),
    "familiarity": Entry(1, "novelty.familiarity.Familiarity"),
    "decider": Entry(2, "calibration.classes.ClassCalibration"),
    "seen_cases": Entry(2, "novelty.seen.SeenCases"),
    "row_encoder": Entry(2, "methods.rows.RowEncoder"),
    "table_encoder": Entry(2, "preprocessing.encoding.TableEncoder"),
    "standardiser": Entry(2, "preprocessing.encoding.Standardiser"),
    "vector_scaler": Entry(1, "preprocessing.vectors.VectorScaler"),
    "one_hot": Entry(1, "preprocessing.encoding.OneHot"),
    "frozen_logistic": Entry(1, "tabular.frozen.FrozenLogistic"),
    "frozen_svm": Entry(1, "tabular.frozen.FrozenSVC"),
    "frozen_forest": Entry(1, "tabular.forest.FrozenForest"),
    "frozen_boosting": Entry(1, "tabular.forest.FrozenBoosting"),
    "instance_cleaner": Entry(2, "preprocessing.encoding.InstanceCleaner"),
    "mean_embedding": Entry(1, "methods.rows.MeanEmbedding"),
    "prototype_embedding": Entry(1, "preprocessing.prototypes.PrototypeEmbedding"),
    "topological_labeler": Entry(1, "topology.labelers.TopologicalLabeler"),
    "connectivity_labeler": Entry(1, "topology.labelers.ConnectivityLabeler"),
    "growing_labeler": Entry(1, "topology.rounds.GrowingLabeler"),
    "label_propagation": Entry(1, "tabular.propagation.LabelPropagation"),
    "label_spreading": Entry(1, "tabular.propagation.LabelSpreading"),
    "poisson_labeler": Entry(1, "tabular.propagation.PoissonLabeler"),
    "self_training": Entry(1, "tabular.self_training.SelfTraining"),
    "pseudo_label_classifier": Entry(1, "tabular.pseudo_label.PseudoLabelClassifier"),
    "softmax_svm": Entry(1, "tabular.svm.SoftmaxSVC"),
    "mlp": Entry(1, "tabular.mlp.MLP"),
    "committee": Entry(1, "tabular.committee.Committee"),
    "auto_rows": Entry(4, "tabular.auto.AutoRows"),
    "auto_embeddings": Entry(1, "tabular.auto_embeddings.AutoEmbeddings"),
    "kernel_probe": Entry(1, "tabular.kernel_probe.KernelProbe"),
    "gaussian_process": Entry(1, "tabular.gaussian_process.GaussianProcess"),
    "plain_view": Entry(1, "tabular.kernels.PlainView"),
    "component_view": Entry(2, "tabular.kernels.ComponentView"),
    "graph_view": Entry(1, "tabular.kernels.GraphView"),
    "warped_view": Entry(1, "tabular.kernels.WarpedView"),
    "mixture_view": Entry(1, "tabular.mixtures.MixtureView"),
    "normal_scores": Entry(1, "tabular.warps.NormalScores"),
    "local_whitening": Entry(1, "tabular.warps.LocalWhitening"),
    "process_blend": Entry(1, "tabular.process_blend.ProcessBlend"),
    "soft_discriminant": Entry(1, "tabular.student.SoftDiscriminant"),
    # Numbers and survival
    "regression": Entry(1, "methods.continuous.Regression"),
    "scores_with_clinical": Entry(1, "methods.clinical_scores.ScoresWithClinical"),
    "auto_bag_scores": Entry(1, "methods.auto.AutoBagScores"),
    "auto_scores": Entry(1, "tabular.auto_scores.AutoScores"),
    "score_process": Entry(1, "tabular.score_process.ScoreProcess"),
    "linear": Entry(1, "tabular.linear.Linear"),
    "kernel_machine": Entry(1, "tabular.linear.KernelMachine"),
    "score_mlp": Entry(1, "tabular.mlp.ScoreMLP"),
    "number_calibration": Entry(1, "calibration.numbers.NumberCalibration"),
    "survival_calibration": Entry(1, "calibration.survival.SurvivalCalibration"),
    # Multiple-instance learning
    "linear_decay": Entry(1, "nn.schedules.LinearDecay"),
    "bag_learner": Entry(2, "mil.learner.BagLearner"),
    "layers_encoder": Entry(1, "mil.encoders.Layers"),
    "halving_encoder": Entry(1, "mil.encoders.Halving"),
    "normalised_encoder": Entry(1, "mil.encoders.Normalised"),
    "encoder_by_shape": Entry(1, "mil.encoders.ByShape"),
    "attention": Entry(1, "mil.aggregators.Attention"),
    "instance_scores": Entry(1, "mil.aggregators.InstanceScores"),
    "witnesses": Entry(1, "mil.aggregators.Witnesses"),
    "clam": Entry(1, "mil.baselines.clam.CLAM"),
    "dsmil": Entry(2, "mil.baselines.dsmil.DSMIL"),
    "transmil": Entry(2, "mil.baselines.transmil.TransMIL"),
    "dtfd": Entry(1, "mil.baselines.dtfd.DTFD"),
    "acmil": Entry(1, "mil.baselines.acmil.ACMIL"),
    "contrast": Entry(1, "mil.objectives.contrast.Contrast"),
    "region_labels": Entry(2, "mil.objectives.region.RegionLabels"),
    "label_loss": Entry(1, "mil.objectives.label.LabelLoss"),
    "variational_bound": Entry(1, "mil.objectives.bound.VariationalBound"),
    "consistency": Entry(1, "mil.objectives.consistency.Consistency"),
    "fixmatch": Entry(1, "mil.objectives.fixmatch.FixMatch"),
    "timm_encoder": Entry(1, "mil.backbones.Timm"),
    "lightning_learner": Entry(1, "mil.lightning.LightningLearner"),
    "auto_bags": Entry(4, "methods.auto.AutoBags"),
    "feature_blend": Entry(2, "tabular.feature_bags.FeatureBlend"),
    "shaped_processes": Entry(1, "tabular.feature_bags.ShapedProcesses"),
    "instance_trees": Entry(1, "tabular.feature_bags.InstanceTrees"),
    "vae_embedding": Entry(1, "mil.vae_embedding.VAEEmbedding"),
    "pretrained_embedding": Entry(2, "encoders.embedding.PretrainedEmbedding"),
}
_NAMES = {f"fewlabel.{entry.place}": name for name, entry in CATALOGUE.items()}


def name_of(cls: type) -> str | None:
    """Return the name of a built-in class. A subclass has none."""
    return _NAMES.get(f"{cls.__module__}.{cls.__qualname__}")


def class_named(name: str) -> type:
    """Import and return the built-in class that has this name."""
    return resolve_name(f"fewlabel.{CATALOGUE[name].place}")
