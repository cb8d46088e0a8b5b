# @package _global_
# The slides' 16 rows, with connectivity as the slides define it and the all-labels ceiling.
hydra:
  sweeper:
    params:
      dataset: banknote,breast_cancer,ionosphere,pima,sonar
      method: "supervised,label_propagation,label_spreading,self_training,\
        bottleneck,bottleneck_t0.8,bottleneck_t0.6,bottleneck_t0.4,bottleneck_t0.2,\
        wasserstein,wasserstein_t0.8,wasserstein_t0.6,wasserstein_t0.4,wasserstein_t0.2,\
        connectivity1,connectivity2,connectivity,all_labels"
      classifier: svm,random_forest
