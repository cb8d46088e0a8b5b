_target_: fewlabel.mil.baselines.transmil.TransMIL
_partial_: true
heads: null  # 8, or as many fewer as divide the width
