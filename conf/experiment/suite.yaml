# @package _global_
# The development suite at each task's three budgets, for label multipliers. Needs FEWLABEL_DATA.
hydra:
  sweeper:
    params:
      dataset: suite
      dataset.task: "australian,banana,bands,bupa,chess,contraceptive,german,housevotes,led7digit,letter,magic,\
        mammographic,movement_libras,mushroom,ring,saheart,satimage,splice,texture,tic-tac-toe,twonorm,\
        vowel,wisconsin,corel_african,mutagenesis1,newsgroups2,tcga_digestive,tcga_squamous"
      protocol.labels: >-
        '\${dataset.labels.\${dataset.task}.0}',
        '\${dataset.labels.\${dataset.task}.1}',
        '\${dataset.labels.\${dataset.task}.2}'
      method: auto

protocol:
  repeats: 1
  sampling: proportional
