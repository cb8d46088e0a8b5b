_target_: fewlabel.datasets.suite.suite_task
task: satimage  # one of those below
budget: ${oc.select:dataset.labels.${dataset.task}.0,null}
labels:  # each task's budgets
  # Tables, from 50 labels, or 5 a class if that is more
  australian: [50, 100, 200]
  banana: [50, 100, 200]
  bands: [50, 100, 200]
  bupa: [50, 100, 200]
  chess: [50, 100, 200]
  contraceptive: [50, 100, 200]
  german: [50, 100, 200]
  housevotes: [50, 100, 200]
  led7digit: [50, 100, 200]
  letter: [130, 260, 520]
  magic: [50, 100, 200]
  mammographic: [50, 100, 200]
  movement_libras: [75, 150, 300]
  mushroom: [50, 100, 200]
  ring: [50, 100, 200]
  saheart: [50, 100, 200]
  satimage: [50, 100, 200]
  splice: [50, 100, 200]
  texture: [55, 110, 220]
  tic-tac-toe: [50, 100, 200]
  twonorm: [50, 100, 200]
  vowel: [55, 110, 220]
  wisconsin: [50, 100, 200]
  # Bags, from 20 a class
  corel_african: [40, 80, 160]
  mutagenesis1: [40, 80, 160]
  newsgroups2: [40, 60, 80]  # it has only 100 bags
  tcga_digestive: [60, 120, 240]
  tcga_squamous: [60, 120, 240]
