"""Does augmentation help? One pipeline for tables, images and scans.

`dealing` or `draws` places the samples in folds, `generators` fits to each fold's training rows,
`scoring` trains every classifier in every arm, and `results` turns its predictions into a verdict.
"""
