; A second stack for each thread, on which a recursion goes on once half of the thread's own is used.
; It is 32 times as large and at least 64 MiB, so `malloc` maps it by itself. It is touched only as
; far as it is needed, ends in a guard, and is freed as the thread ends.

; The lower half of the thread's stack. Before it is known, it is all of memory.
@gradalog.deep.start = linkonce_odr hidden thread_local global i64 0
@gradalog.deep.size = linkonce_odr hidden thread_local global i64 -1
@gradalog.deep.top = linkonce_odr hidden thread_local global ptr null
@gradalog.deep.key = linkonce_odr hidden global i32 0
@gradalog.deep.once = linkonce_odr hidden global i32 0

define linkonce_odr hidden i1 @gradalog.deep.is_near() alwaysinline nounwind {
  %pointer = call ptr @llvm.stacksave.p0()
  %here = ptrtoint ptr %pointer to i64
  %start = load i64, ptr @gradalog.deep.start
  %size = load i64, ptr @gradalog.deep.size
  %left = sub i64 %here, %start
  %near = icmp ult i64 %left, %size
  ret i1 %near
}

; Calls `action(record)`, on the second stack if the end of the first is near. The alloca of no fixed
; size makes the function find its own variables by the frame pointer.
define linkonce_odr hidden void @gradalog.deep.run(ptr %action, ptr %record) noinline optnone uwtable {
start:
  %top = call ptr @gradalog.deep.find()
  %stays = icmp eq ptr %top, null
  %own = call ptr @llvm.stacksave.p0()
  %chosen = select i1 %stays, ptr %own, ptr %top
  %count = zext i1 %stays to i64
  call void @llvm.stackrestore.p0(ptr %chosen)
  %room = alloca i8, i64 %count, align 16
  call void %action(ptr %record)
  call void @llvm.stackrestore.p0(ptr %own)
  ret void
}

; The top of the second stack, or null if the call is to stay on the first.
define linkonce_odr hidden ptr @gradalog.deep.find() noinline nounwind {
start:
  %known = load i64, ptr @gradalog.deep.size
  %first = icmp eq i64 %known, -1
  br i1 %first, label %measure, label %look
measure:
  call void @gradalog.deep.measure()
  br label %stay
look:
  %top = load ptr, ptr @gradalog.deep.top
  %none = icmp eq ptr %top, null
  br i1 %none, label %make, label %found
found:
  ret ptr %top
make:
  %wanted = mul i64 %known, 64
  %size = call i64 @llvm.umax.i64(i64 %wanted, i64 67108864)
  %block = call ptr @malloc(i64 %size)
  %failed = icmp eq ptr %block, null
  br i1 %failed, label %give.up, label %keep
keep:
  %ran = call i32 @pthread_once(ptr @gradalog.deep.once, ptr @gradalog.deep.make_key)
  %key = load i32, ptr @gradalog.deep.key
  %set = call i32 @pthread_setspecific(i32 %key, ptr %block)
  %inside = getelementptr i8, ptr %block, i64 65536
  %guard = call ptr @llvm.ptrmask.p0.i64(ptr %inside, i64 -65536)
  %guarded = call i32 @mprotect(ptr %guard, i64 65536, i32 0)
  %end = getelementptr i8, ptr %block, i64 %size
  store ptr %end, ptr @gradalog.deep.top
  ret ptr %end
give.up:
  store i64 0, ptr @gradalog.deep.size
  br label %stay
stay:
  ret ptr null
}

define linkonce_odr hidden void @gradalog.deep.make_key() nounwind {
  %made = call i32 @pthread_key_create(ptr @gradalog.deep.key, ptr @free)
  ret void
}

define linkonce_odr hidden void @gradalog.deep.measure() nounwind {
start:
  %attributes = alloca [128 x i8], align 16
  store i64 0, ptr @gradalog.deep.size
  %thread = call ptr @pthread_self()
  %status = call i32 @pthread_getattr_np(ptr %thread, ptr %attributes)
  %failed = icmp ne i32 %status, 0
  br i1 %failed, label %done, label %read
read:
  %got = call i32 @pthread_attr_getstack(ptr %attributes, ptr @gradalog.deep.start, ptr @gradalog.deep.size)
  %ended = call i32 @pthread_attr_destroy(ptr %attributes)
  %whole = load i64, ptr @gradalog.deep.size
  %half = lshr i64 %whole, 1
  store i64 %half, ptr @gradalog.deep.size
  br label %done
done:
  ret void
}

declare ptr @malloc(i64)
declare void @free(ptr)
declare i32 @mprotect(ptr, i64, i32)
declare ptr @pthread_self()
declare i32 @pthread_attr_destroy(ptr)
declare i32 @pthread_getattr_np(ptr, ptr)
declare i32 @pthread_attr_getstack(ptr, ptr, ptr)
declare i32 @pthread_once(ptr, ptr)
declare i32 @pthread_key_create(ptr, ptr)
declare i32 @pthread_setspecific(i32, ptr)
