_target_: fewlabel.mil.aggregators.InstanceScores
_partial_: true
# lse or noisy_or where one instance decides, and mean where the whole bag does. null is lse for two classes of images.
pooling: null
