#pragma once

#include "ingot/cache.h"
#include "ingot/context.h"
#include "ingot/custom_layer.h"
#include "ingot/device.h"
#include "ingot/engine.h"
#include "ingot/error.h"
#include "ingot/int8.h"
#include "ingot/log.h"
#include "ingot/model_file.h"
#include "ingot/network.h"
#include "ingot/options.h"
#include "ingot/tensor.h"
