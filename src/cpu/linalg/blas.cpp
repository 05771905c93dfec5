// OpenBLAS is loaded with `dlopen` and never linked: it starts its threads as it loads, which a program with no large
// matrix product should not pay for.
#include "cpu/linalg/blas.hpp"

#ifdef MT_BLAS_LIBRARY

#include <cblas.h>
#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <mutex>
#include <optional>
#include <string_view>

#include "cpu/linalg/panels.hpp"

namespace mt::cpu {
namespace {

using detail::MaskedMatrices;
using detail::MaskedMatrix;
using detail::MatmulJob;

/// On a smaller or thinner matrix, filling the gaps and waking a second pool of threads cost more than BLAS can save.
constexpr index_t least_extent = 256;
constexpr index_t largest_extent = std::numeric_limits<blasint>::max() / 2;

struct Blas {
  decltype(&cblas_sgemm) sgemm;
  decltype(&cblas_dgemm) dgemm;
  decltype(&openblas_get_num_threads) get_threads;
  decltype(&openblas_set_num_threads) set_threads;
};

/// With fused multiply-adds our own kernel is as fast, and gives the same bits for any number of threads.
bool is_wanted() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the library never changes the environment
  if (const char* choice = std::getenv("MT_BLAS"); choice != nullptr && *choice != 0) return *choice != '0';
  return !std::string_view(instruction_set_name()).starts_with("avx");
}

/// Held during a product, because it sets OpenBLAS's one thread count.
constinit std::mutex product_mutex;

std::optional<Blas> load() {
  void* library = dlopen(MT_BLAS_FOLDER "/" MT_BLAS_LIBRARY, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) library = dlopen(MT_BLAS_LIBRARY, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return {};
  Blas blas{};
  const auto find = [&]<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(dlsym(library, name));
    return function != nullptr;
  };
  const bool is_whole = find(blas.sgemm, "cblas_sgemm") && find(blas.dgemm, "cblas_dgemm") &&
                        find(blas.get_threads, "openblas_get_num_threads") &&
                        find(blas.set_threads, "openblas_set_num_threads");
  if (!is_whole) return {};
  // `fork` waits for another thread's product. Handlers that were added last run first, so this one runs before
  // OpenBLAS's and the allocator's, which would stop that product.
  pthread_atfork([] { product_mutex.lock(); }, [] { product_mutex.unlock(); }, [] { product_mutex.unlock(); });
  return blas;
}

/// The matrices of one operand as BLAS takes them: in place, or else copied one at a time with zeros for gaps.
class Operand {
 public:
  Operand(const MatmulJob& job, const MaskedMatrices& planes, index_t rows, index_t columns)
      : job_(job), planes_(planes), rows_(rows), columns_(columns) {
    const auto fits = [](index_t step, index_t extent) { return step >= extent && step <= largest_extent; };
    const detail::Matrix& data = planes.data.first;
    is_transposed_ = data.row_step == 1;
    step_ = is_transposed_ ? data.column_step : data.row_step;
    if (is_transposed_) std::swap(rows_, columns_);
    if (!planes.may_have_gaps() && (is_transposed_ || data.column_step == 1) && fits(step_, columns_)) return;
    step_ = round_up(columns_, widest_vector / size_of(job.out.dtype));
    copy_.emplace(job.call, rows_ * step_ * size_of(job.out.dtype));
  }

  [[nodiscard]] CBLAS_TRANSPOSE order() const { return is_transposed_ ? CblasTrans : CblasNoTrans; }
  [[nodiscard]] blasint step() const { return static_cast<blasint>(step_); }

  template <class T>
  const T* at(index_t batch) {
    MaskedMatrix matrix = planes_.at(job_.batches, batch);
    if (!copy_) return reinterpret_cast<const T*>(matrix.data.source.pointer) + matrix.data.offset;
    if (is_transposed_) matrix = matrix.transposed();
    parallel_for(rows_, rows_ * columns_, [&](index_t begin, index_t end) {
      PanelReader(planes_, job_.out.dtype)
          .copy(copy_->bytes() + begin * step_ * sizeof(T), step_, matrix.from(begin, 0), end - begin, columns_);
    });
    return copy_->as<T>();
  }

 private:
  const MatmulJob& job_;
  const MaskedMatrices& planes_;
  index_t rows_;
  index_t columns_;
  index_t step_;
  bool is_transposed_;
  std::optional<Workspace> copy_;
};

template <class T, class Gemm>
void multiply(const MatmulJob& job, Gemm gemm) {
  Operand left(job, job.left, job.rows, job.depth);
  Operand right(job, job.right, job.depth, job.columns);
  const auto columns = static_cast<blasint>(job.columns);
  for (index_t batch = 0; batch < job.batches.count; ++batch) {
    gemm(CblasRowMajor, left.order(), right.order(), static_cast<blasint>(job.rows), columns,
         static_cast<blasint>(job.depth), 1, left.at<T>(batch), left.step(), right.at<T>(batch), right.step(), 0,
         reinterpret_cast<T*>(job.out.pointer) + batch * job.rows * job.columns, columns);
  }
}

/// Multiplies a packed copy of the listed rows, and then moves each row of sums to its place.
template <class T, class Gemm>
void multiply_packed(const MatmulJob& job, const RowList& list, Gemm gemm) {
  const index_t step = round_up(job.depth, widest_vector / sizeof(T));
  const Workspace left(job.call, list.size() * step * sizeof(T));
  parallel_for(list.size(), list.size() * job.depth, [&](index_t begin, index_t end) {
    PanelReader reader(job.left, job.out.dtype);
    list.copy(reader, left.bytes() + begin * step * sizeof(T), step, {begin, end}, {0, job.depth});
  });
  Operand right(job, job.right, job.depth, job.columns);
  const index_t row_bytes = job.columns * sizeof(T);
  const Workspace sums(job.call, list.size() * row_bytes);
  const auto columns = static_cast<blasint>(job.columns);
  for (index_t group = 0; group < list.groups(); ++group) {
    const math::Interval rows = list.of_group(group);
    if (rows.size() == 0) continue;
    gemm(CblasRowMajor, CblasNoTrans, right.order(), static_cast<blasint>(rows.size()), columns,
         static_cast<blasint>(job.depth), 1, left.as<T>() + rows.begin * step, static_cast<blasint>(step),
         right.at<T>(group), right.step(), 0, sums.as<T>() + rows.begin * job.columns, columns);
  }
  const index_t all_rows = job.batches.count * job.rows;
  const bool streams = is_worth_streaming(all_rows * row_bytes);
  parallel_for(wanted_tasks, all_rows * job.columns, [&](index_t begin, index_t end) {
    for (index_t part = begin; part < end; ++part) {
      const math::Interval rows = math::part_of(list.size(), wanted_tasks, part);
      for (index_t i = rows.begin; i < rows.end; ++i)
        copy_bytes(job.out.pointer + list[i] * row_bytes, sums.bytes() + i * row_bytes, row_bytes, streams);
      PaddingClearer(job, list, wanted_tasks, part).finish();
    }
  });
}

/// OpenBLAS has one thread count for the whole program, which may be using it too.
class ThreadCountScope {
 public:
  explicit ThreadCountScope(const Blas& blas) : blas_(blas), before_(blas.get_threads()) {
    blas.set_threads(thread_limit());
  }
  ThreadCountScope(const ThreadCountScope&) = delete;
  ThreadCountScope& operator=(const ThreadCountScope&) = delete;
  ~ThreadCountScope() { blas_.set_threads(before_); }

 private:
  const Blas& blas_;
  int before_;
};

}  // namespace

bool multiply_with_blas(const MatmulJob& job, const RowList& list) {
  const auto [least, largest] = std::minmax({list.most_group_rows(), job.columns, job.depth});
  const bool has_gemm = job.out.dtype == DType::float32 || job.out.dtype == DType::float64;
  if (!has_gemm || least < least_extent || largest > largest_extent) return false;
  static const std::optional<Blas> blas = is_wanted() ? load() : std::nullopt;
  if (!blas) return false;
  const std::scoped_lock lock(product_mutex);
  const ThreadCountScope threads(*blas);
  const auto multiply_as = [&]<class T>(std::type_identity<T>, auto gemm) {
    list.skips_rows() ? multiply_packed<T>(job, list, gemm) : multiply<T>(job, gemm);
  };
  job.out.dtype == DType::float32 ? multiply_as(std::type_identity<float>{}, blas->sgemm)
                                  : multiply_as(std::type_identity<double>{}, blas->dgemm);
  return true;
}

}  // namespace mt::cpu

#else

bool mt::cpu::multiply_with_blas(const detail::MatmulJob& /*job*/, const RowList& /*list*/) { return false; }

#endif
