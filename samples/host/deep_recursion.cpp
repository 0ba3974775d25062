// Frees a long chain recursively on a worker thread, so the stack ends inside free or a destructor.
#include <memory>
#include <thread>

#include "../sample.hpp"

struct Node {
  std::unique_ptr<Node> next;
  [[gnu::noinline]] ~Node() { next.reset(); }
};

void sample(bool fixed) {
  std::thread([fixed] {
    std::unique_ptr<Node> chain;
    for (int i = 0; i < 1'000'000; ++i) chain.reset(new Node{std::move(chain)});
    while (fixed && chain) chain = std::move(chain->next);
  }).join();
}
