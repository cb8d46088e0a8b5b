_target_: fewlabel.tabular.svm.SoftmaxSVC
kernel: rbf
C: 1.0
gamma: scale
class_weight: null
for_outcome:
  number: &counterpart
    _target_: fewlabel.tabular.linear.KernelMachine
    kernel: rbf
    C: 1.0
    gamma: scale
  survival: *counterpart
