#include "support/small_stack.hpp"

#include <pthread.h>

#include <future>
#include <system_error>

namespace mt::test {

void run_on_small_stack(const std::function<void()>& work) {
  using Task = std::packaged_task<void()>;
  Task task(work);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, std::size_t{128} << 10);
  // Larger than any frame, so that none can step over it into other memory.
  pthread_attr_setguardsize(&attributes, std::size_t{4} << 20);
  const auto start = [](void* given) -> void* {
    (*static_cast<Task*>(given))();
    return nullptr;
  };
  pthread_t thread{};
  const int status = pthread_create(&thread, &attributes, start, &task);
  pthread_attr_destroy(&attributes);
  if (status != 0) throw std::system_error(status, std::generic_category(), "starting a thread");
  pthread_join(thread, nullptr);
  task.get_future().get();
}

}  // namespace mt::test
