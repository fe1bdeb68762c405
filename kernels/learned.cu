// All of the learned matcher but its convolutions. The files of src/stages/learned say what each step means.
#include "learned_inputs.cuh"
#include "learned_scans.cuh"
#include "learned_choices.cuh"
