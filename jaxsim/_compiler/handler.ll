; The native half of `handler.py`, which writes each `%structure->field` out as an address.

declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
declare i32 @timespec_get(ptr, i32)
declare ptr @PyGILState_GetThisThreadState()
declare ptr @PyMem_RawMalloc(i64)
declare void @PyMem_RawFree(ptr)
declare ptr @PyThread_allocate_lock()
declare i32 @PyThread_acquire_lock(ptr, i32)
declare void @PyThread_release_lock(ptr)
declare void @PyThread_free_lock(ptr)
declare i32 @PyGILState_Ensure()
declare void @PyGILState_Release(i32)
declare ptr @PyObject_CallFunction(ptr, ptr, ...)
declare void @PyErr_Fetch(ptr, ptr, ptr)
declare void @PyErr_NormalizeException(ptr, ptr, ptr)
declare void @PyErr_Clear()
declare void @Py_DecRef(ptr)

@an_address = private constant [2 x i8] c"n\00"
@an_error_and_an_address = private constant [3 x i8] c"On\00"
@no_memory = private constant [14 x i8] c"out of memory\00"

; Gives XLA an error, or null.
define ptr @handle(ptr %frame) {
  %request = alloca [4 x i64]
  %now = alloca [2 x i64]
  %extension = load ptr, ptr %frame->extension
  %is_call = icmp eq ptr %extension, null
  br i1 %is_call, label %call, label %introduce
introduce:  ; XLA asks which version of its interface this is written for: 0.3.
  %metadata = load ptr, ptr %extension->metadata
  store {i64, ptr, i32, i32} {i64 24, ptr null, i32 0, i32 3}, ptr %metadata->version
  ret ptr null
call:
  %api = load ptr, ptr %frame->api
  %attributes = load ptr, ptr %frame->attributes
  %attribute = load ptr, ptr %attributes
  %value = load ptr, ptr %attribute->value
  %site = load ptr, ptr %value
  %job_bytes = load i64, ptr %site->job_bytes
  %job = call ptr @PyMem_RawMalloc(i64 %job_bytes)
  %has_job = icmp ne ptr %job, null
  br i1 %has_job, label %prepare, label %exhausted
exhausted:
  store ptr @no_memory, ptr %request->first
  store i32 8, ptr %request->second  ; XLA's code for an exhausted resource.
  %refusal = call ptr @ask(ptr %api->new_error, ptr %request, i64 28)
  ret ptr %refusal
prepare:
  %blank = load ptr, ptr %site->blank_job
  call void @llvm.memcpy.p0.p0.i64(ptr %job, ptr %blank, i64 %job_bytes, i1 0)
  %places = load ptr, ptr %site->places
  %rest = call ptr @gather(ptr %frame->arguments, ptr %places, ptr %job->pointers)
  call ptr @gather(ptr %frame->results, ptr %rest, ptr %job->pointers)

  %context = load ptr, ptr %frame->context
  store ptr %context, ptr %request->first
  call ptr @ask(ptr %api->run, ptr %request, i64 32)
  %run = load i64, ptr %request->second
  store i64 0, ptr %request->second
  call ptr @ask(ptr %api->device, ptr %request, i64 28)
  %device = load i64, ptr %request->second
  %shifted = shl i64 %run, 16
  %execution = or i64 %shifted, %device
  %last = atomicrmw xchg ptr %site->execution, i64 %execution monotonic
  call i32 @timespec_get(ptr %now, i32 1)
  %seconds = load i64, ptr %now->seconds
  %nanoseconds = load i64, ptr %now->nanoseconds
  %whole = mul i64 %seconds, 1000000000
  %time = add i64 %whole, %nanoseconds
  %brief_at = load atomic i64, ptr %site->brief_at monotonic, align 8
  %since = sub i64 %time, %brief_at
  %patience = load i64, ptr %site->patience
  %is_same = icmp eq i64 %execution, %last
  %is_allowed = icmp ult i64 %since, %patience  ; Unsigned, as the clock may be set back.
  %is_brief = and i1 %is_same, %is_allowed
  br i1 %is_brief, label %brief, label %watched
brief:
  %bytes = load i64, ptr %site->scratch_bytes
  %memory = call ptr @PyMem_RawMalloc(i64 %bytes)
  %has_memory = icmp ne ptr %memory, null
  br i1 %has_memory, label %lock, label %watched
lock:
  %finished = call ptr @PyThread_allocate_lock()
  %has_lock = icmp ne ptr %finished, null
  br i1 %has_lock, label %share, label %unlocked
share:
  call i32 @PyThread_acquire_lock(ptr %finished, i32 0)
  store ptr %finished, ptr %job->finished
  call void @share_out(ptr %api, ptr %context, ptr %site, ptr %job, ptr %memory)
  ret ptr null
unlocked:
  call void @PyMem_RawFree(ptr %memory)
  br label %watched
watched:
  %error = call ptr @through_python(ptr %api, ptr %site, ptr %job->pointers)
  call void @PyMem_RawFree(ptr %job)
  ret ptr %error
}

; Calls one of XLA's functions. Each takes a structure that begins with its own size in bytes.
define private ptr @ask(ptr %slot, ptr %request, i64 %size) {
  store i64 %size, ptr %request->size
  store ptr null, ptr %request->extension
  %function = load ptr, ptr %slot
  %error = call ptr %function(ptr %request)
  ret ptr %error
}

; Puts each buffer's address in its place among the pointers. Gives the places that are left.
define private ptr @gather(ptr %list, ptr %places, ptr %pointers) {
start:
  %count = load i64, ptr %list->count
  %items = load ptr, ptr %list->items
  br label %test
test:
  %index = phi i64 [0, %start], [%next, %copy]
  %left = getelementptr i64, ptr %places, i64 %index
  %goes_on = icmp slt i64 %index, %count
  br i1 %goes_on, label %copy, label %end
copy:
  %item = getelementptr ptr, ptr %items, i64 %index
  %buffer = load ptr, ptr %item
  %data = load ptr, ptr %buffer->data
  %place = load i64, ptr %left
  %pointer = getelementptr ptr, ptr %pointers, i64 %place
  store ptr %data, ptr %pointer
  %next = add i64 %index, 1
  br label %test
end:
  ret ptr %left
}

; XLA's own threads are counted in and out, and turned away once Python is about to end.
define private ptr @through_python(ptr %api, ptr %site, ptr %pointers) {
start:
  %request = alloca [4 x i64]
  %message = alloca [1024 x i8]
  store [19 x i8] c"\0AKeyboardInterrupt\00", ptr %message  ; Unless Python gets to say more.
  %door = load ptr, ptr %site->door
  %state = call ptr @PyGILState_GetThisThreadState()
  %is_visitor = icmp eq ptr %state, null
  %visitor = zext i1 %is_visitor to i64
  atomicrmw add ptr %door->visitors, i64 %visitor seq_cst
  %is_shut = load atomic i64, ptr %door->is_shut seq_cst, align 8
  %turned_away = and i64 %is_shut, %visitor
  %may_enter = icmp eq i64 %turned_away, 0
  br i1 %may_enter, label %enter, label %leave
enter:
  %has_worked = call i1 @watch(ptr %site, ptr %pointers, ptr %message)
  br label %leave
leave:
  %is_done = phi i1 [0, %start], [%has_worked, %enter]
  atomicrmw sub ptr %door->visitors, i64 %visitor seq_cst
  br i1 %is_done, label %end, label %fail
fail:
  store ptr %message, ptr %request->first
  store i32 2, ptr %request->second  ; XLA's code for an unknown error.
  %error = call ptr @ask(ptr %api->new_error, ptr %request, i64 28)
  ret ptr %error
end:
  ret ptr null
}

; A callback of ctypes would lose a Ctrl-C that Python takes as it enters the function.
define private i1 @watch(ptr %site, ptr %pointers, ptr %message) {
start:
  %exception = alloca [3 x ptr]
  %lock = call i32 @PyGILState_Ensure()
  %watched = load ptr, ptr %site->watched
  %done = call ptr (ptr, ptr, ...) @PyObject_CallFunction(ptr %watched, ptr @an_address, ptr %pointers)
  %has_worked = icmp ne ptr %done, null
  br i1 %has_worked, label %end, label %fail
fail:
  call void @PyErr_Fetch(ptr %exception->type, ptr %exception->value, ptr %exception->trace)
  call void @PyErr_NormalizeException(ptr %exception->type, ptr %exception->value, ptr %exception->trace)
  %type = load ptr, ptr %exception->type
  %value = load ptr, ptr %exception->value
  %trace = load ptr, ptr %exception->trace
  %failed = load ptr, ptr %site->failed
  %told = call ptr (ptr, ptr, ...) @PyObject_CallFunction(ptr %failed, ptr @an_error_and_an_address, ptr %value, ptr %message)
  call void @PyErr_Clear()
  call void @Py_DecRef(ptr %type)
  call void @Py_DecRef(ptr %value)
  call void @Py_DecRef(ptr %trace)
  br label %end
end:
  %result = phi ptr [%done, %start], [%told, %fail]
  call void @Py_DecRef(ptr %result)
  call void @PyGILState_Release(i32 %lock)
  ret i1 %has_worked
}

; This thread works too. It then waits only for helpers that have begun, since the others may be
; queued behind it. XLA's program thus stays on this thread, which may be the one that hears Ctrl-C.
define private void @share_out(ptr %api, ptr %context, ptr %site, ptr %job, ptr %memory) {
start:
  %request = alloca [5 x i64]
  %threads = load i64, ptr %site->threads
  %finished = load ptr, ptr %job->finished
  br label %test
test:
  %asked = phi i64 [1, %start], [%more, %hire], [%more, %refused]
  %is_short = icmp slt i64 %asked, %threads
  br i1 %is_short, label %hire, label %work
hire:
  store ptr %context, ptr %request->first
  store ptr @help, ptr %request->second
  store ptr %job, ptr %request->third
  %refusal = call ptr @ask(ptr %api->schedule, ptr %request, i64 40)
  %more = add i64 %asked, 1
  %is_hired = icmp eq ptr %refusal, null
  br i1 %is_hired, label %test, label %refused
refused:
  store ptr %refusal, ptr %request->first
  call ptr @ask(ptr %api->drop_error, ptr %request, i64 24)
  call void @let_go(ptr %job)
  br label %test
work:
  call void @work(ptr %job, i64 0, ptr %memory)
  %joined = atomicrmw xchg ptr %job->joined, i64 -1000000 acq_rel  ; Whoever comes now is too late.
  %gone = atomicrmw add ptr %job->awaited, i64 %joined acq_rel
  %awaited = add i64 %gone, %joined
  %is_done = icmp eq i64 %awaited, 0
  br i1 %is_done, label %end, label %wait
wait:  ; Waking takes about as long as a register's step, so it first tries for a while.
  %tries = phi i32 [0, %work], [%tried, %wait]
  %tried = add i32 %tries, 1
  %is_tired = icmp sge i32 %tries, 10000
  %sleeps = zext i1 %is_tired to i32
  %got = call i32 @PyThread_acquire_lock(ptr %finished, i32 %sleeps)
  %waits = icmp eq i32 %got, 0
  br i1 %waits, label %wait, label %end
end:
  call void @let_go(ptr %job)
  ret void
}

define private void @help(ptr %job) {
  %earlier = atomicrmw add ptr %job->joined, i64 1 acq_rel
  %is_late = icmp slt i64 %earlier, 0
  br i1 %is_late, label %end, label %work
work:
  %site = load ptr, ptr %job->site
  %bytes = load i64, ptr %site->scratch_bytes
  %memory = call ptr @PyMem_RawMalloc(i64 %bytes)
  %own = add i64 %earlier, 1
  call void @work(ptr %job, i64 %own, ptr %memory)
  %awaited = atomicrmw sub ptr %job->awaited, i64 1 acq_rel
  %is_last = icmp eq i64 %awaited, 1
  br i1 %is_last, label %wake, label %end
wake:
  %finished = load ptr, ptr %job->finished
  call void @PyThread_release_lock(ptr %finished)
  br label %end
end:
  call void @let_go(ptr %job)
  ret void
}

; Each thread begins with its own share of the scenes, or without memory leaves it to the others.
define private void @work(ptr %job, i64 %own, ptr %memory) {
start:
  %site = load ptr, ptr %job->site
  %entry = load ptr, ptr %site->entry
  %strides = load ptr, ptr %site->strides
  %threads = load i64, ptr %site->threads
  %shares_at = load i64, ptr %site->shares_at
  %shares = getelementptr i8, ptr %job, i64 %shares_at
  %address = ptrtoint ptr %memory to i64
  %negated = sub i64 0, %address
  %padding = and i64 %negated, 63
  %scratch = getelementptr i8, ptr %memory, i64 %padding
  %has_memory = icmp ne ptr %memory, null
  br i1 %has_memory, label %run, label %end
run:
  %index = phi i64 [%own, %start], [%next, %run]
  %share = getelementptr [8 x i64], ptr %shares, i64 %index
  %scenes = load i64, ptr %share->end
  call void %entry(ptr %job->pointers, ptr %strides, ptr %scratch, ptr %share->next_scene, ptr %job->stop, i64 %scenes)
  %after = add i64 %index, 1
  %next = urem i64 %after, %threads
  %is_round = icmp eq i64 %next, %own
  br i1 %is_round, label %end, label %run
end:
  call void @PyMem_RawFree(ptr %memory)
  ret void
}

define private void @let_go(ptr %job) {
  %holders = atomicrmw sub ptr %job->holders, i64 1 acq_rel
  %is_last = icmp eq i64 %holders, 1
  br i1 %is_last, label %free, label %end
free:
  %finished = load ptr, ptr %job->finished
  call void @PyThread_release_lock(ptr %finished)  ; It is held either way, and none may be freed so.
  call void @PyThread_free_lock(ptr %finished)
  call void @PyMem_RawFree(ptr %job)
  br label %end
end:
  ret void
}
