// What every file of the bindings includes.
#include "python/binder.hpp"
#include "python/promotion.hpp"
