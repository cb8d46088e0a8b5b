_target_: fewlabel.readers.user_images.read_images
path: null  # a folder for each class, and unlabelled/; or any folder of images, with a table of labels
labels: null  # that table; none says that there are no labels yet, and that the folders are no classes
label: null
id: null  # the table's column of file names
outcome: null  # classes, number or survival; null goes by the labels
event: null  # for survival, the column that says whose event was seen; the label is then the time
name: null
group: null  # the table's column of subjects; null also looks in the names of files and folders, and none keeps no groups
site: null  # the table's column of hospital, batch or scanner
order: null  # the table's column of times
positive: null
classes: null
image_size: null  # the side of the pixels that neural methods get; null is 32
