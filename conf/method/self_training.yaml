_target_: fewlabel.tabular.self_training.SelfTraining
threshold: 0.9
rounds: 10
