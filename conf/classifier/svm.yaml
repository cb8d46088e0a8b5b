_target_: fewlabel.tabular.svm.SoftmaxSVC
kernel: linear
C: 1.0
class_weight: null
for_outcome:
  number: &counterpart
    _target_: fewlabel.tabular.linear.KernelMachine
    kernel: linear
    C: 1.0
  survival: *counterpart
