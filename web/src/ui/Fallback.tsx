import { Component } from "react";
import type { ReactNode } from "react";

interface FallbackProps {
  to: ReactNode;
  children: ReactNode;
}

/** Shows `to` if its children cannot be drawn, so that the rest of the page goes on. */
export class Fallback extends Component<FallbackProps, { hasFailed: boolean }> {
  state = { hasFailed: false };

  static getDerivedStateFromError(): { hasFailed: boolean } {
    return { hasFailed: true };
  }

  render(): ReactNode {
    return this.state.hasFailed ? this.props.to : this.props.children;
  }
}
