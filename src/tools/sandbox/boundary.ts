/** What one command may see of the file system, besides the system's own programs and libraries. */
export interface View {
  readable: string[];
  /** A folder of the worker's, made for this command and removed after it, with the files that it runs. */
  scratch: string;
  /** Where it starts and may write. Without one it starts in its temporary folder. */
  workspace?: string;
}

/** How to start a command inside a boundary. */
export interface Enclosure {
  /** Goes in front of the command. */
  launcher: string[];
  /** The command's own temporary folder, as it sees it. */
  temporary: string;
  /** The command is the first process of a PID namespace, and the launcher reports its id on `INFO_FD`. */
  namespaced: boolean;
}

export type Boundary = (view: View) => Enclosure;

/** The descriptors of a launched process, after stdin, stdout and stderr. */
export const RESULT_FD = 3;
export const CONTROL_FD = 4;
export const INFO_FD = 5;
