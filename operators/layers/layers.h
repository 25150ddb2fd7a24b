#pragma once

// The built-in layers. Each is a struct of settings with the keys and defaults of its JSON form.

#include <lamina/operators/layers/arithmetic.h>
#include <lamina/operators/layers/basic.h>
#include <lamina/operators/layers/normalizing.h>
#include <lamina/operators/layers/rearranging.h>
#include <lamina/operators/layers/recurrent.h>
#include <lamina/operators/layers/transformer.h>
#include <lamina/operators/layers/windows.h>
