"""Does augmentation help on a cohort of scans?"""
