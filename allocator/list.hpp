// Intrusive lists of records that have the members `previous` and `next`.
#pragma once

namespace weft::allocator {

template <class T>
void push_front(T*& head, T* record) noexcept {
  record->previous = nullptr;
  record->next = head;
  if (head != nullptr) head->previous = record;
  head = record;
}

template <class T>
void erase(T*& head, T* record) noexcept {
  (record->previous != nullptr ? record->previous->next : head) = record->next;
  if (record->next != nullptr) record->next->previous = record->previous;
}

}  // namespace weft::allocator
