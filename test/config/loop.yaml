agent:
  execution_loop:
    max_iterations: 10
    timeout: 300 # seconds
    stop_conditions: [agent_declares_done, max_iterations, timeout, user_interrupted, error_threshold]
    on_error:
      max_retries: 2 # the host's request to retry any tool; see the design for the exception
      fallback: "记录错误，继续下一步" # free text, added to the observation when retries run out
    cache_intermediate: true # keep each result, so that a resumed run does not redo it
    checkpoint_path: "./loops/loop_checkpoint.json"
