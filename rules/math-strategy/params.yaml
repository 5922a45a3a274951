task_bonus: 0.2
# It is larger than the task's bonus, so a disordered memory is put in order whatever the task.
disorder_bonus: 0.3
disordered_over: 0.7
