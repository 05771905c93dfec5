// The rules for element types, as functions of a type at run time, against the reference's own.
#include <concepts>

#include "reference/types.hpp"
#include "support/unit.hpp"

namespace mt::test {
namespace {

using detail::Operation;

// A type keeps the spelling that it came with, where two spellings name one element type.
static_assert(std::same_as<promote_t<long long, long long>, long long>);
static_assert(std::same_as<promote_t<int, long long>, long long>);
static_assert(std::same_as<promote_t<bool, unsigned long long>, unsigned long long>);
static_assert(std::same_as<promote_t<unsigned, long long>, std::int64_t>);
static_assert(std::same_as<sum_t<long long>, std::int64_t>);
static_assert(std::same_as<sum_t<const bool>, std::int64_t>);
static_assert(std::same_as<real_t<long double>, double>);
static_assert(std::same_as<decltype(abs(MaskedTensor<long long>()) + 1), MaskedTensor<long long>>);

DType result_of(Operation operation, DType common) { return detail::result_type(detail::type_rule(operation), common); }
bool allows(Operation operation, DType common) { return detail::is_legal(detail::type_rule(operation), common); }

}  // namespace

TEST_SUITE("type rules") {
  TEST_CASE("every pair of types is promoted as the reference says") {
    for (const DType a : members(Types::every)) {
      for (const DType b : members(Types::every)) {
        INFO(info(a).name, " and ", info(b).name);
        REQUIRE(detail::can_promote(a, b) == can_meet(a, b));
        if (can_meet(a, b)) CHECK(detail::promoted_type(a, b) == promoted(a, b));
      }
    }
  }

  TEST_CASE("each type has the reference's size, and its types of a mean and a sum") {
    for (const DType type : members(Types::every)) {
      INFO(info(type).name);
      CHECK(detail::size_of(type) == info(type).bytes);
      CHECK(detail::real_type(type) == type_of_mean(type));
      CHECK(detail::sum_type(type) == type_of_sum(type));
    }
  }

  TEST_CASE("a number changes a tensor's type only if it is of a later kind") {
    CHECK(detail::type_with_number(DType::uint8, DType::int64) == DType::uint8);
    CHECK(detail::type_with_number(DType::float16, DType::float64) == DType::float16);
    CHECK(detail::type_with_number(DType::int8, DType::float32) == DType::float64);
    CHECK(detail::type_with_number(DType::boolean, DType::uint8) == DType::int64);
    CHECK(detail::type_with_number(DType::boolean, DType::boolean) == DType::boolean);
  }

  TEST_CASE("an operation's result type, and whether it is legal, are known at run time") {
    for (const DType type : members(Types::every)) {
      INFO(info(type).name);
      CHECK(result_of(Operation::maximum, type) == type);
      CHECK(result_of(Operation::divide, type) == type_of_mean(type));
      CHECK(result_of(Operation::less, type) == DType::boolean);
      CHECK(allows(Operation::sqrt, type));
      CHECK(allows(Operation::add, type) == contains(Types::numeric, type));
      CHECK(allows(Operation::bit_xor, type) == contains(Types::integral, type));
    }
  }
}

}  // namespace mt::test
