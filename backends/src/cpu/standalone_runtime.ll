; The functions of runtime.h that standalone code calls, as LLVM IR, so that they compile for any
; target. This file is embedded in the library as text.

declare double @sin(double)
declare double @cos(double)
declare double @tan(double)
declare double @fmod(double, double)

; The cases are those of LibmFunction.
define void @own.weft_call_libm(i64 %function, i64 %lanes, ptr %xs, ptr %ys) nounwind {
start:
  br label %lane
lane:
  %i = phi i64 [0, %start], [%next, %done]
  %at = getelementptr double, ptr %xs, i64 %i
  %x = load double, ptr %at
  switch i64 %function, label %fmod [i64 0, label %sin  i64 1, label %cos  i64 2, label %tan]
sin:
  %sine = call double @sin(double %x)
  br label %done
cos:
  %cosine = call double @cos(double %x)
  br label %done
tan:
  %tangent = call double @tan(double %x)
  br label %done
fmod:
  %other = getelementptr double, ptr %ys, i64 %i
  %y = load double, ptr %other
  %remainder = call double @fmod(double %x, double %y)
  br label %done
done:
  %result = phi double [%sine, %sin], [%cosine, %cos], [%tangent, %tan], [%remainder, %fmod]
  store double %result, ptr %at
  %next = add i64 %i, 1
  %more = icmp slt i64 %next, %lanes
  br i1 %more, label %lane, label %end
end:
  ret void
}

; A job is {region, frame, count, workers}, and there are no more workers than its count. Nothing in
; a parallel region can fail.
define void @own.run_share(ptr %job, i32 %index) nounwind {
  %all = load {ptr, ptr, i64, i64}, ptr %job
  %region = extractvalue {ptr, ptr, i64, i64} %all, 0
  %frame = extractvalue {ptr, ptr, i64, i64} %all, 1
  %count = extractvalue {ptr, ptr, i64, i64} %all, 2
  %workers = extractvalue {ptr, ptr, i64, i64} %all, 3
  %worker = zext i32 %index to i64
  %before = mul i64 %count, %worker
  %through = add i64 %before, %count
  %begin = udiv i64 %before, %workers
  %end = udiv i64 %through, %workers
  call i32 %region(ptr %frame, i64 %begin, i64 %end, i64 %worker)
  ret void
}

; A run is {the caller's parallel-for or null, its context}. That is never called from inside itself.
define i32 @own.weft_parallel_for(ptr %run, ptr %region, ptr %frame, i64 %count, i64 %workers,
                                  i64 %caller, i64 %crowd) nounwind {
  %job = alloca {ptr, ptr, i64, i64}
  %both = load {ptr, ptr}, ptr %run
  %share_out = extractvalue {ptr, ptr} %both, 0
  %is_given = icmp ne ptr %share_out, null
  %is_outermost = icmp eq i64 %crowd, 1
  %shares = and i1 %is_given, %is_outermost
  br i1 %shares, label %shared, label %alone
alone:
  %status = call i32 %region(ptr %frame, i64 0, i64 %count, i64 %caller)
  ret i32 %status
shared:
  %with_region = insertvalue {ptr, ptr, i64, i64} poison, ptr %region, 0
  %with_frame = insertvalue {ptr, ptr, i64, i64} %with_region, ptr %frame, 1
  %with_count = insertvalue {ptr, ptr, i64, i64} %with_frame, i64 %count, 2
  %whole = insertvalue {ptr, ptr, i64, i64} %with_count, i64 %workers, 3
  store {ptr, ptr, i64, i64} %whole, ptr %job
  %context = extractvalue {ptr, ptr} %both, 1
  %tasks = trunc i64 %workers to i32
  call void %share_out(ptr %context, i32 %tasks, ptr @own.run_share, ptr %job)
  ret i32 0
}
