# @package _global_
# The suite's images and texts at four budgets: auto, and logistic regression on the same vectors. Needs FEWLABEL_DATA.
defaults:
  - override /classifier: logistic

hydra:
  sweeper:
    params:
      dataset: suite
      dataset.task: "cifar10,colorectal,eurosat,magnetic_tiles,malaria,\
        ag_news,banking77,customer_reviews,sms_spam,sst5,trec,tweet_emotion"
      protocol.labels: >-
        '\${dataset.labels.\${dataset.task}.0}',
        '\${dataset.labels.\${dataset.task}.1}',
        '\${dataset.labels.\${dataset.task}.2}',
        '\${dataset.labels.\${dataset.task}.3}'
      method: auto,supervised

protocol:
  repeats: 1
  sampling: proportional
