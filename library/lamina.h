#pragma once

// Everything for defining, training, saving and running networks.

#include <lamina/framework/core/error.h>
#include <lamina/framework/device/backend.h>
#include <lamina/framework/device/cuda_module.h>
#include <lamina/framework/network/network.h>
#include <lamina/framework/plan/registered_kernels.h>
#include <lamina/framework/tensor/arithmetic.h>
#include <lamina/framework/tensor/concat.h>
#include <lamina/framework/tensor/print.h>
#include <lamina/framework/tensor/random_fill.h>
#include <lamina/framework/tensor/record.h>
#include <lamina/framework/tensor/reduce.h>
#include <lamina/framework/tensor/transpose.h>
#include <lamina/framework/training/benchmark.h>
#include <lamina/framework/training/inference.h>
#include <lamina/framework/training/trainer.h>
#include <lamina/framework/workspace/function.h>
#include <lamina/operators/activation/activation.h>
#include <lamina/operators/layers/layers.h>
#include <lamina/operators/losses/losses.h>
#include <lamina/operators/optimizers/optimizers.h>
#include <lamina/operators/rearrangement/batches.h>
#include <lamina/serialization/data_file.h>
#include <lamina/serialization/idx.h>
#include <lamina/serialization/images/read_picture.h>
#include <lamina/serialization/model.h>
#include <lamina/serialization/npy.h>
#include <lamina/serialization/npz.h>
#include <lamina/serialization/picture_file.h>
#include <lamina/serialization/predictions.h>
#include <lamina/serialization/report/report.h>
#include <lamina/serialization/runs/fine_tuning.h>
#include <lamina/serialization/runs/run_log.h>
#include <lamina/serialization/safetensors.h>
#include <lamina/serialization/table/table_source.h>
