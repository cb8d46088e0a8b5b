_target_: fewlabel.readers.user_bags.read_bags
path: null  # a long table, relational ARFF, .mat, or a folder of feature files or of image folders
bag: null  # a long table's bag-id column; for a folder, the label table's column of patients, whose slides it joins
labels: null  # the label table that goes with a folder
label: null
id: null  # the label table's column of file names
outcome: null  # classes, number or survival; null goes by the labels
event: null  # for survival, the column that says whose event was seen; the label is then the time
name: null
group: null  # the column of subjects; null looks for one, and none keeps no groups
site: null  # the column of hospital, batch or scanner; never a feature
order: null  # the column of times; null looks for one, and none says that the cases are independent
clinical: null  # columns of the label table that join the model, such as [age,stage]
positive: null
classes: null
drop: null
