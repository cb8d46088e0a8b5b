_target_: fewlabel.tabular.svm.SoftmaxSVC
kernel: linear
C: 1.0
class_weight: null
