# Time one feature beside its peers, with no other job running.
stage("time_feature", mem_mb=4000, runtime=20, alone=True)

# Time training steps on the device, with no other job running.
stage("time_gpu", mem_mb=8000, runtime=60, gpu=True, alone=True)

# Time the RHVAE's training step and sampler beside pythae's.
stage("time_rhvae", runtime=30, alone=True)

# Time each model's training step beside pythae's.
stage("time_family", runtime=30, alone=True)
