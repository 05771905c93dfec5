// The CPU back end. Its methods are defined in the folder of their family.
#pragma once

#include "backend/backend.hpp"

namespace mt::cpu {

class CpuBackend final : public detail::Backend {
 public:
  detail::Allocator& allocator() override;
  MT_BACKEND_METHODS(MT_OVERRIDE)
};

}  // namespace mt::cpu
