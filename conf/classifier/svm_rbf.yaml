_target_: fewlabel.tabular.svm.SoftmaxSVC
kernel: rbf
C: 1.0
gamma: scale
class_weight: null
